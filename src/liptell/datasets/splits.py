"""Splits that keep people apart, and stay put as data is added."""

import hashlib

import numpy as np
import pandas as pd

from liptell.core.settings import SplitSettings
from liptell.datasets.manifest import DATASET, DONOR, USE

LEARNED = ("pretrain", "train")
HELD_OUT = ("val", "gate", "test")
UNUSED = "unused"
WHY = "_why"
"""Why a row is `UNUSED`."""

FAKE_IN_PRETRAINING = "pretraining takes only real videos"
SPEAKER_TESTED = "the speaker is in a test-only set"
SPEAKER_HELD_OUT = "the speaker is held out in another set"
DONOR_HELD_OUT = "the fake borrows a held-out speaker's face or voice"
REPEATS = "repeats"
"""Starts the reason of a near-duplicate, which goes on to name the other video."""


def assign_splits(table: pd.DataFrame, settings: SplitSettings, min_gate: int) -> pd.DataFrame:
    """`table` with each row's `split`, and `WHY` for those that are set aside.

    A gate part with fewer than `min_gate` videos of a class could judge nothing, so it trains.
    """
    groups = table["speaker" if settings.by == "speaker" else "path"]
    use = table[USE]
    given = given_splits(table, settings)
    shared = use == "all"
    if not shared.any():  # training needs validation speakers from somewhere
        shared = use == "train"
        given = given.mask(shared, "train")
    split = use.mask(shared, _share_out(groups[shared], given[shared], table[DATASET], settings))

    why = pd.Series("", table.index)
    why[(use == "pretrain") & (table["label"] == "fake")] = FAKE_IN_PRETRAINING
    why[(why == "") & (split != "test") & among(groups, groups[use == "test"])] = SPEAKER_TESTED
    split = split.mask(why != "", UNUSED)
    if _gate_size(table["label"], split) < min_gate:
        split = split.replace("gate", "train")

    held_out = groups[split.isin(HELD_OUT)]
    why[split.isin(LEARNED) & among(groups, held_out)] = SPEAKER_HELD_OUT
    why[(why == "") & split.isin(LEARNED) & borrows_from(table, held_out)] = DONOR_HELD_OUT
    return table.assign(split=split.mask(why != "", UNUSED), **{WHY: why})


def given_splits(table: pd.DataFrame, settings: SplitSettings) -> pd.Series:
    """The `split` column where it counts, and "" elsewhere."""
    return table["split"].where((table[USE] == "all") & (not settings.afresh), "")


def borrows_from(table: pd.DataFrame, speakers: pd.Series) -> pd.Series:
    """Whether each row has a donor among `speakers`."""
    donors = table[DONOR][table[DONOR] != ""].str.split(";").explode().str.strip()
    return pd.Series(table.index.isin(donors.index[among(donors, speakers)]), table.index)


def draw(group: str, seed: int) -> float:
    """A number in [0, 1) that only `group` and `seed` decide."""
    return int.from_bytes(hashlib.sha256(f"{seed}/{group}".encode()).digest()[:6]) / 2**48


def by_lot(rows: pd.DataFrame) -> pd.DataFrame:
    """Shuffled by their paths alone, so that added rows change little of which come first."""
    return rows.sort_values("path", key=lambda paths: paths.map(lambda path: draw(path, 0)))


def _share_out(
    groups: pd.Series, given: pd.Series, sets: pd.Series, settings: SplitSettings
) -> pd.Series:
    """A group's place comes from a hash of its name alone, so no other group can move it.

    A split given for any of its rows holds for all of them.
    """
    codes, names = pd.factorize(groups)
    draws = np.array([draw(name, settings.seed) for name in names.tolist()])[codes]
    parts = {
        "test": draws < settings.test,
        "gate": (draws >= settings.test) & (draws < settings.test + settings.gate),
        "val": draws >= 1 - settings.val,
    }
    split = pd.Series("train", groups.index)
    for part, drawn in parts.items():
        # Many sets name only train and test. The other parts then come out of train.
        closed = (given == part).groupby(sets).transform("any") | (part == "test")
        split[drawn & ~np.isin(codes, codes[(given == "train") & closed])] = part
    for part in parts:
        split[np.isin(codes, codes[given == part])] = part
    return split


def _gate_size(labels: pd.Series, split: pd.Series) -> int:
    """Its rarer class. Where there is no fake to learn from, fakes are forged from its reals."""
    real, fake = (int((labels[split == "gate"] == label).sum()) for label in ("real", "fake"))
    has_fakes = (labels[split.isin(["train", "val", "gate"])] == "fake").any()
    return min(real, fake) if has_fakes else real


def among(names: pd.Series, others: pd.Series | pd.Index) -> pd.Series:
    """`isin`, which for text is slow when `others` is long."""
    return pd.Series(pd.Index(others.unique()).get_indexer(names) >= 0, names.index)
