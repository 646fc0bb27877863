"""A candidate against the champion, on the same videos."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from liptell.core.settings import CalibrationSettings, GateSettings
from liptell.datasets.splits import draw
from liptell.evaluation.decision import Check, not_judged, require
from liptell.evaluation.gate import enough_videos
from liptell.evaluation.results import seen_by, slice_members, tabulate
from liptell.inference.detector import Detector
from liptell.metrics.intervals import interval, resampled
from liptell.metrics.summary import Measure

MAX_VIDEOS = 2500
"""Of each class. The champion reads the files afresh, since its crops need not be the store's."""
ANSWER = ["verdict", "score", "reason"]
SLICE_CONFIDENCE = 0.99
"""There are many slices, and so many chances for one to look worse by luck."""


def rescore(champion: Detector, earlier: pd.DataFrame, verdicts: pd.DataFrame) -> pd.DataFrame:
    """The champion's answers for those of a candidate's `verdicts` that it can fairly give.

    It has an unfair advantage on speakers that it learned from. For those, its `earlier`
    out-of-fold verdicts stand in, and a video without one is left out.
    """
    rows = verdicts.sort_values("path", key=lambda paths: paths.map(lambda path: draw(path, 0)))
    seen, known = seen_by(champion.card, rows), rows["path"].isin(earlier["path"])
    rows = rows[~seen | known].groupby("label").head(MAX_VIDEOS)
    fresh, stored = rows[~seen[rows.index]], rows[seen[rows.index]]
    fresh = tabulate(fresh, champion.assess_all(list(fresh["path"])), champion.card)
    stored = stored.drop(columns=ANSWER).join(earlier.set_index("path")[ANSWER], on="path")
    return pd.concat([fresh, stored]).sort_index()


def compare(
    candidate: pd.DataFrame,
    champion: pd.DataFrame,
    gate: GateSettings,
    settings: CalibrationSettings,
) -> Iterator[Check]:
    """`champion` has some of the rows of `candidate`, under the same index."""
    enough = enough_videos(champion, gate.min_videos)
    if enough.outcome == "failed":
        finding = f"of the videos that the champion has not learned from, there is {enough.finding}"
        yield require("champion", False, finding)
        return
    candidate = candidate.loc[champion.index]

    def drop(name: str, figure: str, rows: pd.Series, limit: float, confidence: float) -> Check:
        ours, theirs = (
            resampled(Measure(each[rows], settings), each["speaker"][rows])[figure]
            for each in (candidate, champion)
        )
        if np.isnan(theirs[0] - ours[0]):
            return not_judged("champion", f"{name} could not be measured for both")
        low, high = interval(ours - theirs, confidence)
        return require(
            "champion",
            not (theirs[0] - ours[0] > limit and high < 0),
            f"{name} is {ours[0]:.3f} against the champion's {theirs[0]:.3f} "
            f"(a difference of {low:+.3f} to {high:+.3f})",
        )

    everyone, limits = pd.Series(True, candidate.index), gate.champion
    yield drop("AUC", "auc", everyone, limits.max_drop, 0.95)
    yield drop("balanced accuracy", "balanced_accuracy", everyone, limits.max_slice_drop, 0.95)
    for column, value, members in slice_members(candidate):
        counts = candidate["label"][members].value_counts()
        if len(counts) == 2 and counts.min() >= gate.slices.min_videos:
            name = f"{column} '{value}': AUC"
            yield drop(name, "auc", members, limits.max_slice_drop, SLICE_CONFIDENCE)
