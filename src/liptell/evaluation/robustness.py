"""A model's verdicts on videos under stress, against those on the same videos as they are."""

import pandas as pd

from liptell.core.schema import Record
from liptell.core.settings import CalibrationSettings
from liptell.datasets.splits import draw
from liptell.evaluation.results import tabulate
from liptell.evaluation.stress import STRESSES, stressed_clips
from liptell.inference.detector import Detector
from liptell.metrics.summary import Figures, figures

STRESS = "_stress"
"""The name of the stress that a verdict was given under, or "" for none."""
PREFERRED_SECONDS = 20


class Robustness(Record):
    untouched: Figures
    stressed: dict[str, Figures]
    flipped: dict[str, float]
    """The share of videos whose verdict is no longer the same."""


def with_stresses(detector: Detector, verdicts: pd.DataFrame, videos: int) -> pd.DataFrame:
    """`verdicts`, then a row for each stress on so many of them: half real, and short if can be."""
    verdicts = verdicts.assign(**{STRESS: ""})
    whole = verdicts[verdicts["reason"].isna()]
    order = pd.DataFrame(
        {
            "cost": whole["duration"].clip(lower=PREFERRED_SECONDS),
            "luck": [draw(path, 0) for path in whole["path"]],
        }
    ).sort_values(["cost", "luck"])
    chosen = whole.loc[order.index].groupby("label").head((videos + 1) // 2)
    if chosen.empty:
        return verdicts
    rows = chosen.loc[chosen.index.repeat(len(STRESSES))].reset_index(drop=True)
    clips = stressed_clips(chosen, detector.card.clip_spec)
    assessments = map(detector.assess, clips, rows["path"])
    rows = tabulate(rows.assign(**{STRESS: [*STRESSES] * len(chosen)}), assessments, detector.card)
    return pd.concat([verdicts, rows], ignore_index=True)


def untouched(verdicts: pd.DataFrame) -> pd.DataFrame:
    return verdicts[verdicts[STRESS] == ""]


def robustness(verdicts: pd.DataFrame, settings: CalibrationSettings) -> Robustness | None:
    """Of what `with_stresses` gave. None if no video was stressed."""
    groups = {str(name): rows for name, rows in verdicts.groupby(STRESS, sort=False) if name}
    if not groups:
        return None
    before = untouched(verdicts).set_index("path").loc[next(iter(groups.values()))["path"]]
    return Robustness(
        untouched=figures(before, settings),
        stressed={name: figures(rows, settings) for name, rows in groups.items()},
        flipped={
            name: (rows["verdict"].to_numpy() != before["verdict"].to_numpy()).mean()
            for name, rows in groups.items()
        },
    )
