"""The figures for a table of verdicts."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from liptell.core.schema import Record
from liptell.core.settings import CalibrationSettings
from liptell.metrics.curves import Ranking, reliability
from liptell.metrics.intervals import Interval, Weights, interval, resampled, share_interval

COLUMNS = ["label", "verdict", "score", "reason", "speaker"]
"""Those that the figures are drawn from."""


class Figures(Record):
    """None where a figure needs a class that the table lacks."""

    real: int
    fake: int
    auc: float | None
    average_precision: float | None
    equal_error_rate: float | None
    recall_at_budget: float | None
    """With the threshold moved to where these videos' false alarms just meet the budget."""
    recall: float | None
    """Fakes called fake. Here and in the accuracies, an inconclusive or unreadable one is wrong."""
    false_alarm_rate: float | None
    accuracy: float | None
    balanced_accuracy: float | None
    calibration_error: float | None
    """The mean gap between score and share of fakes, in traffic of the mix that scores assume."""
    inconclusive: float
    """The share left inconclusive or unreadable."""
    intervals: dict[str, Interval]


class Measure:
    """Every figure of one table, for any weighting of its rows."""

    def __init__(self, verdicts: pd.DataFrame, settings: CalibrationSettings) -> None:
        self._settings = settings
        self._fake = fake = (verdicts["label"] == "fake").to_numpy()
        given, everyone = verdicts["verdict"], np.ones_like(fake)
        self._right = (given == verdicts["label"]).to_numpy()
        self.shares = {
            "recall": (self._right, fake),
            "false_alarm_rate": ((given == "fake").to_numpy(), ~fake),
            "accuracy": (self._right, everyone),
            "inconclusive": ((given == "inconclusive").to_numpy(), everyone),
        }
        """The figures that are a share: of which videos, and among which."""
        self._scores = ranked_scores(verdicts)
        self._ranking = Ranking(self._scores, fake)

    @np.errstate(invalid="ignore")  # a resample may lack a class
    def __call__(self, weights: Weights) -> dict[str, NDArray[np.float64]]:
        def share(of: NDArray[np.bool_], among: NDArray[np.bool_]) -> NDArray[np.float64]:
            return np.asarray(weights @ (of & among) / (weights @ among))

        fake, curves = self._fake, self._ranking.curves(weights)
        mass, scores, fakes = reliability(self._scores, fake, weights, self._settings.fake_share)
        return {
            "auc": curves.auc,
            "average_precision": curves.average_precision,
            "equal_error_rate": curves.equal_error_rate,
            "recall_at_budget": curves.recall_at(self._settings.false_alarm_rate),
            "balanced_accuracy": (share(self._right, fake) + share(self._right, ~fake)) / 2,
            "calibration_error": (mass * np.nan_to_num(np.abs(scores - fakes))).sum(1),
            **{name: share(*videos) for name, videos in self.shares.items()},
        }


def figures(
    verdicts: pd.DataFrame, settings: CalibrationSettings, intervals: bool = True
) -> Figures:
    """The intervals take hundreds of times as long as the figures."""
    measure, fakes = Measure(verdicts, settings), int((verdicts["label"] == "fake").sum())
    once, speakers = np.ones((1, len(verdicts))), verdicts["speaker"]
    draws = resampled(measure, speakers) if intervals else measure(once)
    known = {name: values[0] for name, values in draws.items() if np.isfinite(values[0])}

    def doubt(name: str) -> Interval:
        videos = measure.shares.get(name)
        return share_interval(*videos, speakers) if videos else interval(draws[name])

    return Figures(
        real=len(verdicts) - fakes,
        fake=fakes,
        **dict.fromkeys(draws) | known,
        intervals={name: doubt(name) for name in known if intervals},
    )


def ranked_scores(verdicts: pd.DataFrame) -> NDArray[np.float64]:
    """NaN for videos that were not fully examined: those have a score only when it is high."""
    return np.asarray(verdicts["score"].astype(float).where(verdicts["reason"].isna()))
