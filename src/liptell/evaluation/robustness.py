"""A model's verdicts on videos under stress, against those on the same videos as they are."""

import pandas as pd

from liptell.core.schema import Record
from liptell.core.settings import CalibrationSettings
from liptell.metrics.summary import Figures, figures

STRESS = "_stress"
"""The name of the stress that a verdict was given under, or "" for none."""
TRIMMED = "silence trimmed"
"""The stress that also takes away the commonest shortcut."""


class Robustness(Record):
    untouched: Figures
    stressed: dict[str, Figures]
    flipped: dict[str, float]
    """The share of videos whose verdict is no longer the same."""


def untouched(verdicts: pd.DataFrame) -> pd.DataFrame:
    return verdicts[verdicts[STRESS] == ""]


def robustness(
    verdicts: pd.DataFrame, settings: CalibrationSettings, intervals: bool = True
) -> Robustness | None:
    """Of what `with_stresses` gave. None if no video was stressed."""
    groups = {str(name): rows for name, rows in verdicts.groupby(STRESS, sort=False) if name}
    if not groups:
        return None
    before = untouched(verdicts).set_index("path").loc[next(iter(groups.values()))["path"]]
    return Robustness(
        untouched=figures(before, settings, intervals),
        stressed={name: figures(rows, settings, intervals) for name, rows in groups.items()},
        flipped={
            name: (rows["verdict"].to_numpy() != before["verdict"].to_numpy()).mean()
            for name, rows in groups.items()
        },
    )
