"""Train, validation and test splits that keep speakers apart and stay put as data is added."""

import hashlib

import numpy as np
import pandas as pd

from liptell.core.settings import SplitSettings
from liptell.datasets.manifest import DATASET


def assign_splits(table: pd.DataFrame, settings: SplitSettings) -> pd.Series:
    """Each row's split.

    A speaker's place comes from a hash of their name alone, so no other row can move it. A
    `split` given for any row of a speaker holds for all of them, unless splitting afresh.
    """
    groups = table["speaker" if settings.by == "speaker" else "path"]
    draws = groups.map({group: draw(group, settings.seed) for group in groups.unique()})
    drawn = pd.Series(
        np.select([draws < settings.test, draws >= 1 - settings.val], ["test", "val"], "train"),
        table.index,
    )
    if settings.afresh:
        return drawn
    given = table["split"].mask(table["split"] == "")
    # Many data sets name only train and test; their validation speakers come out of train.
    has_val = (given == "val").groupby(table[DATASET]).transform("any")
    settled = given.where(has_val | (given != "train")).groupby(groups).transform("first")
    not_test = (given == "train").groupby(groups).transform("any")
    return settled.fillna(drawn.mask(not_test & (drawn == "test"), "train"))


def draw(group: str, seed: int) -> float:
    """A number in [0, 1) that only `group` and `seed` decide."""
    return int.from_bytes(hashlib.sha256(f"{seed}/{group}".encode()).digest()[:6]) / 2**48
