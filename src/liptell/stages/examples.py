"""The videos of one split, as the stages that learn from them or score them want them."""

from collections.abc import Sequence

import pandas as pd

from liptell.clips.store import ClipStore
from liptell.core import layout
from liptell.core.errors import LiptellError
from liptell.datasets.labels import labels
from liptell.datasets.manifest import FORGE_SOURCE
from liptell.training.batches import Examples

MIN_TRUE_FAKES = 5


def open_store(family: str | None = None) -> ClipStore:
    """The data's clips and the forged ones, with the features that `family` has stored."""
    return ClipStore(
        layout.CLIPS, layout.FORGED_CLIPS, features=layout.FEATURES / family if family else None
    )


def split_rows(split: str, forged: bool = True) -> pd.DataFrame:
    """With too few true fakes, the forged videos stand in for the split; otherwise they only train.

    They stand in alone. Beside untouched real videos, having been re-encoded would mean fake.
    """
    table = pd.read_parquet(layout.SPLITS, filters=[("split", "==", split)])
    more = pd.read_parquet(layout.FORGED_TABLE)
    at_home = more["original"].isin(table["path"]) & more["donor"].isin(table["path"])
    table = pd.concat(
        [table, more[at_home].drop(columns=["original", "donor"])], ignore_index=True
    ).fillna("")
    made = table["source"] == FORGE_SOURCE
    if forged and made.any() and (table["label"][~made] == "fake").sum() < MIN_TRUE_FAKES:
        return table[made]
    return table if forged and split == "train" else table[~made]


def usable_rows(split: str, *needed: str, forged: bool = True) -> pd.DataFrame:
    """Those that can be learned from. There must be some with each of the `needed` labels."""
    return _usable(split_rows(split, forged), split, needed)


def genuine_reals(split: str) -> pd.DataFrame:
    """The usable real videos, with no forged twins."""
    rows = pd.read_parquet(layout.SPLITS, filters=[("split", "==", split), ("label", "==", "real")])
    return _usable(rows[rows["source"] != FORGE_SOURCE], split, ["real"] if split != "test" else [])


def _usable(rows: pd.DataFrame, split: str, needed: Sequence[str]) -> pd.DataFrame:
    rows = rows[~rows["path"].isin(pd.read_csv(layout.FAILURES)["path"])]
    for label in needed:
        if label not in rows["label"].to_numpy():
            raise LiptellError(
                f"The {split} split has no usable {label} video. Add some, try another split.seed "
                f"or, for fakes, turn on `forge`. {layout.FAILURES} lists unusable videos."
            )
    return rows


def examples(store: ClipStore, rows: pd.DataFrame) -> Examples:
    return Examples(store, list(rows["path"]), labels(rows))
