"""The videos of one split, as the stages that learn from them or score them want them."""

from collections.abc import Sequence

import pandas as pd

from liptell.clips.store import ClipStore
from liptell.core import layout
from liptell.core.errors import LiptellError
from liptell.datasets.labels import labels
from liptell.datasets.manifest import FORGE_SOURCE
from liptell.training.batches import Examples


def open_store(family: str | None = None) -> ClipStore:
    """The data's clips and the forged ones, with the features that `family` has stored."""
    return ClipStore(
        layout.CLIPS, layout.FORGED_CLIPS, features=layout.FEATURES / family if family else None
    )


def split_rows(split: str) -> pd.DataFrame:
    """Forged videos join training always, but validation and test only in want of true fakes."""
    table = pd.read_parquet(layout.SPLITS, filters=[("split", "==", split)])
    forged = pd.read_parquet(layout.FORGED_TABLE)
    at_home = forged["original"].isin(table["path"]) & forged["donor"].isin(table["path"])
    table = pd.concat(
        [table, forged[at_home].drop(columns=["original", "donor"])], ignore_index=True
    ).fillna("")
    genuine = table[table["source"] != FORGE_SOURCE]
    return genuine if split != "train" and (genuine["label"] == "fake").any() else table


def usable_rows(split: str, *needed: str) -> pd.DataFrame:
    """Those that can be learned from. There must be some with each of the `needed` labels."""
    return _usable(split_rows(split), split, needed)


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
