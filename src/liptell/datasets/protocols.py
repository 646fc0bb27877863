"""Other ways to split the same videos. Each gives, for each of its rounds, every row's split."""

import math

import numpy as np
import pandas as pd

from liptell.core.errors import LiptellError
from liptell.core.settings import Params, SplitSettings
from liptell.datasets.manifest import DATASET, USE
from liptell.datasets.splits import (
    DONOR_HELD_OUT,
    LEARNED,
    REPEATS,
    UNUSED,
    WHY,
    borrows_from,
    draw,
)

Rounds = dict[str, pd.Series]


def training_folds(table: pd.DataFrame, params: Params) -> Rounds:
    """Each part of the training split in turn as the gate split. Val and test stay as they are."""
    groups = _groups(table, params.split)
    judged = (table["split"] == "train") & (table[USE] == "all")
    if not judged.any():
        judged = table["split"] == "train"
    names, folds = _shuffled(groups[judged], params.split.seed + 1), params.gate.folds
    if len(names) < folds:
        raise LiptellError(
            f"There is too little data for the gate: {len(names)} training speakers cannot make "
            f"{folds} folds."
        )
    rounds = {}
    for i in range(folds):
        held = groups.isin(names[i::folds])
        barred = table["split"].isin(LEARNED) & (held | borrows_from(table, groups[held]))
        splits = table["split"].mask(barred | (table["split"] == "gate"), UNUSED)
        rounds[str(i + 1)] = splits.mask(held & judged, "gate")
    return rounds


def speaker_folds(table: pd.DataFrame, folds: int, settings: SplitSettings) -> Rounds:
    """Every speaker is tested in exactly one."""
    groups = _groups(table, settings)
    names = _shuffled(groups[_labelled(table)], settings.seed + 1)
    if len(names) < folds + 2:
        raise LiptellError(f"{len(names)} speakers are too few for {folds} folds.")
    return {
        str(i + 1): _around(table, groups.isin(names[i::folds]), settings) for i in range(folds)
    }


def holdout(table: pd.DataFrame, share: float, settings: SplitSettings) -> Rounds:
    """One round, which tests this share of the speakers."""
    groups = _groups(table, settings)
    names = _shuffled(groups[_labelled(table)], settings.seed + 1)
    tested = groups.isin(names[: math.ceil(len(names) * share)])
    return {"holdout": _around(table, tested, settings)}


def cross_dataset(table: pd.DataFrame, name: str, settings: SplitSettings) -> Rounds:
    """One round, which tests all of one data set and learns from the others."""
    tested = table[DATASET] == name
    if tested.all() or not tested.any():
        known = ", ".join(table[DATASET].unique())
        raise LiptellError(f"Testing on '{name}' needs it and another data set. There is: {known}.")
    return {name: _around(table, tested, settings)}


def one_source(
    table: pd.DataFrame,
    source: str,
    share: float | None,
    settings: SplitSettings,
    test_on: str | None = None,
) -> pd.Series:
    """Splits in which labels are learned from one source alone. Pretraining keeps its videos.

    That `share` of its speakers is tested or, with None, its own test split. Another source that
    is named by `test_on` takes their place.
    """
    others = (table["source"] != source) & (table["split"] != "pretrain")
    own = table.assign(split=table["split"].mask(others, UNUSED))
    own[WHY] = own[WHY].mask(others, "")
    splits = holdout(own, share, settings)["holdout"] if share else own["split"]
    if not test_on:
        return splits.replace("gate", UNUSED)
    groups, tested = _groups(table, settings), table["source"] == test_on
    # Sets that are cut from one collection have people in common.
    theirs = groups.isin(groups[tested]) | borrows_from(table, groups[tested])
    return splits.mask(splits.isin(["gate", "test"]) | theirs, UNUSED).mask(tested, "test")


def leave_one_out(table: pd.DataFrame, column: str, settings: SplitSettings) -> Rounds:
    """A round for each value of `column` that has fakes, which is tested and never learned from.

    A value with real videos of its own, as a source has, takes its speakers with it. One with only
    fakes, as a method has, is tested on the gate and test splits, against their real videos.
    """
    if column not in table:
        raise LiptellError(f"The manifests have no column `{column}`.")
    real, held = table["label"] == "real", table["split"].isin(["gate", "test"])
    rounds = {}
    for value in sorted(set(table[column][~real]) - {""}):
        members = table[column] == value
        if (members & real).any():
            rounds[value] = _around(table, members, settings)
        elif (members & held).any():
            splits = table["split"].mask(members | held, UNUSED)
            rounds[value] = splits.mask(held & (members | real), "test")
    if not rounds:
        raise LiptellError(f"No value of `{column}` has fakes to test on.")
    return rounds


def _around(table: pd.DataFrame, test: pd.Series, settings: SplitSettings) -> pd.Series:
    """The other speakers go to train and val. The tested ones' other videos go nowhere."""
    groups, labelled = _groups(table, settings), _labelled(table)
    if not (test & labelled).any():
        raise LiptellError("There is nothing to test on: those videos are only for pretraining.")
    free = ~groups.isin(groups[(test & labelled) | (table[USE] == "test")])
    others = _shuffled(groups[free & labelled], settings.seed)
    val = groups.isin(others[: math.ceil(len(others) * settings.val)])
    choices = {
        "test": test & labelled,
        "val": val & labelled,
        "train": free & labelled & ~borrows_from(table, groups[~free | val]),
        "pretrain": free & ~val & (table["split"] == "pretrain"),
    }
    return pd.Series(np.select(list(choices.values()), list(choices), UNUSED), table.index)


def _labelled(table: pd.DataFrame) -> pd.Series:
    """What was set aside as a leak comes back, since another split has other leaks."""
    leaked = (table[WHY] == DONOR_HELD_OUT) | table[WHY].str.startswith(REPEATS)
    return ~table["split"].isin(["pretrain", UNUSED]) | leaked


def _groups(table: pd.DataFrame, settings: SplitSettings) -> pd.Series:
    return table["speaker" if settings.by == "speaker" else "path"]


def _shuffled(groups: pd.Series, seed: int) -> list[str]:
    return sorted(groups.unique(), key=lambda name: draw(name, seed))
