"""Other ways to split the same videos, for experiments."""

import math

import numpy as np
import pandas as pd

from liptell.core.errors import LiptellError
from liptell.core.settings import SplitSettings
from liptell.datasets.splits import draw


def fold_splits(table: pd.DataFrame, folds: int, settings: SplitSettings) -> dict[str, pd.Series]:
    """For each fold, each row's split. Every speaker is tested in exactly one."""
    speakers = sorted(table["speaker"].unique(), key=lambda name: draw(name, settings.seed + 1))
    if len(speakers) < folds + 2:
        raise LiptellError(f"{len(speakers)} speakers are too few for {folds} folds.")
    return {
        str(i + 1): _around(table, table["speaker"].isin(speakers[i::folds]), settings)
        for i in range(folds)
    }


def left_out_splits(
    table: pd.DataFrame, column: str, settings: SplitSettings
) -> dict[str, pd.Series]:
    """Splits that test in turn each value of `column` that has both real and fake videos."""
    if column not in table:
        raise LiptellError(f"The manifests have no column `{column}`.")
    values = [str(value) for value, rows in table.groupby(column) if rows["label"].nunique() == 2]
    if not values:
        raise LiptellError(f"No value of `{column}` has both real and fake videos to test on.")
    return {value: _around(table, table[column] == value, settings) for value in values}


def _around(table: pd.DataFrame, test: pd.Series, settings: SplitSettings) -> pd.Series:
    """The other speakers go to train and val. The tested ones' other videos go nowhere."""
    speakers = table["speaker"]
    others = sorted(set(speakers) - set(speakers[test]), key=lambda name: draw(name, settings.seed))
    val = others[: math.ceil(len(others) * settings.val)]
    splits = np.select(
        [test, speakers.isin(val), speakers.isin(others)], ["test", "val", "train"], ""
    )
    return pd.Series(splits, table.index)
