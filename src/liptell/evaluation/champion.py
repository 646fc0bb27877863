"""A candidate against the champion, on the same videos."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from liptell.core.settings import CalibrationSettings, GateSettings
from liptell.datasets.manifest import FORGE_SOURCE
from liptell.datasets.splits import among, by_lot
from liptell.evaluation.decision import Check, not_judged, require
from liptell.evaluation.gate import enough_videos
from liptell.evaluation.results import seen_by, slice_members, tabulate
from liptell.inference.detector import Detector
from liptell.metrics.intervals import Flags, interval, resampled
from liptell.metrics.summary import Measure

MAX_VIDEOS = 2500
"""Of each class. The champion reads the files afresh, since its crops need not be the store's."""
ANSWER = ["verdict", "score", "reason"]
FIGURES = {
    "auc": ("AUC", 1),
    "recall": ("recall", 1),
    "false_alarm_rate": ("the false-alarm rate", -1),
}
"""Each with its name, and whether more is better or worse."""
SLICE_CONFIDENCE = 0.99
"""There are many slices, and so many chances for one to look worse by luck."""


def rescore(champion: Detector, earlier: pd.DataFrame, verdicts: pd.DataFrame) -> pd.DataFrame:
    """The champion's answers for those of a candidate's `verdicts` that it can fairly give.

    It has an unfair advantage on speakers that it learned from. For those, its `earlier`
    out-of-fold verdicts stand in, and a video without one is left out.
    """
    rows = by_lot(verdicts)
    seen, known = seen_by(champion.card, rows), among(rows["path"], earlier["path"])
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
        # Forging anew gives other videos, for which the champion has no out-of-fold verdicts.
        forged = (candidate["source"] == FORGE_SOURCE).all()
        yield not_judged("champion", finding) if forged else require("champion", False, finding)
        return
    candidate, limits = candidate.loc[champion.index], gate.champion

    def paired(
        title: str, rows: Flags, figures: Iterable[str], max_drop: float, confidence: float
    ) -> Iterator[Check]:
        ours, theirs = (
            resampled(Measure(each[rows], settings), each["speaker"][rows])
            for each in (candidate, champion)
        )
        for figure in figures:
            name, sign = FIGURES[figure]
            gains = sign * (ours[figure] - theirs[figure])
            if np.isnan(gains[0]):
                yield not_judged("champion", f"{title}{name} could not be measured for both")
                continue
            low, high = interval(gains, confidence)
            limit = max_drop if figure == "auc" else limits.max_error_rise
            yield require(
                "champion",
                gains[0] >= -limit or high >= 0,
                f"{title}{name} is {ours[figure][0]:.3f} against the champion's "
                f"{theirs[figure][0]:.3f} (a gain of {low:+.3f} to {high:+.3f})",
            )

    yield from paired("", np.ones(len(candidate), bool), FIGURES, limits.max_drop, 0.95)
    fake, needed = (candidate["label"] == "fake").to_numpy(), gate.slices.min_videos
    for column, value, members in slice_members(candidate, needed):
        figures = ["auc", "recall"] if (members & fake).sum() >= needed else []
        if (~members & ~fake).any():  # it has real videos of its own
            figures.append("false_alarm_rate")
        if figures:
            title = f"{column} '{value}': "
            yield from paired(title, members, figures, limits.max_slice_drop, SLICE_CONFIDENCE)
