"""Curves over all thresholds, for many weightings of the same videos at once.

scikit-learn sorts again for each weighting, which makes intervals on large sets take minutes.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from liptell.metrics.intervals import Flags, Weights

BINS = 10

Array = NDArray[np.float64]


class Curves(NamedTuple):
    """Each is (weightings, thresholds), from calling nothing fake to calling everything fake."""

    false_alarms: Array
    recall: Array
    precision: Array

    @property
    def auc(self) -> Array:
        return self._if_defined(np.asarray(np.trapezoid(self.recall, self.false_alarms)))

    @property
    def average_precision(self) -> Array:
        return self._if_defined(np.nansum(np.diff(self.recall) * self.precision[:, 1:], axis=1))

    @property
    def equal_error_rate(self) -> Array:
        sums = self.false_alarms + self.recall  # 1 where as many are missed as are accused
        crossings = [np.interp(1, x, y) for x, y in zip(sums, self.false_alarms, strict=True)]
        return self._if_defined(np.array(crossings))

    def recall_at(self, false_alarm_rate: float) -> Array:
        allowed = self.false_alarms <= false_alarm_rate + 1e-12
        return self._if_defined((self.recall * allowed).max(1))

    def _if_defined(self, values: Array) -> Array:
        return np.where(np.isnan(self.recall[:, -1] + self.false_alarms[:, -1]), np.nan, values)


class Ranking:
    """Videos in order of their scores. Those whose score is NaN are left out."""

    def __init__(self, scores: Array, fake: Flags) -> None:
        order = np.argsort(-scores)[: np.isfinite(scores).sum()]
        # Equal scores pass a threshold together.
        steps = np.append(0, np.flatnonzero(np.diff(scores[order], append=np.inf)) + 1)
        self._classes = [
            (order[members], np.append(0, members.cumsum())[steps])
            for members in (~fake[order], fake[order])
        ]
        """Of each: its videos in order, and how many of them have passed at each threshold."""

    @np.errstate(invalid="ignore")
    def curves(self, weights: Weights) -> Curves:
        accused, caught = (
            np.pad(weights.take(videos, 1).cumsum(1), [(0, 0), (1, 0)]).take(passed, 1)
            for videos, passed in self._classes
        )
        return Curves(
            accused / accused[:, -1:], caught / caught[:, -1:], caught / (caught + accused)
        )


@np.errstate(invalid="ignore", divide="ignore")
def reliability(
    scores: Array, fake: Flags, weights: Weights, fake_share: float
) -> tuple[Array, Array, Array]:
    """For bins of score: each one's share of the videos, its mean score and its share of fakes.

    All are (weightings, `BINS`), with the classes weighed so that `fake_share` of all are fake.
    """
    scored = np.isfinite(scores)
    scores, fake, weights = scores[scored], fake[scored], weights.compress(scored, 1)
    cells = (scores * BINS).astype(int).clip(max=BINS - 1) + BINS * fake
    cells = (cells + 2 * BINS * np.arange(len(weights))[:, None]).ravel()
    counts, sums = (
        np.bincount(cells, values.ravel(), len(weights) * 2 * BINS).reshape(-1, 2, BINS)
        for values in (weights, weights * scores)
    )
    scale = np.array([[1 - fake_share], [fake_share]]) / counts.sum(2, keepdims=True)
    mass = (counts * scale).sum(1)
    return mass, (sums * scale).sum(1) / mass, (counts * scale)[:, 1] / mass
