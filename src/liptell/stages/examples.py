"""The videos of one split, as the stages that learn from them or score them want them."""

from collections.abc import Sequence

import pandas as pd

from liptell.clips.facts import FileFacts
from liptell.clips.store import ClipStore
from liptell.core import layout
from liptell.core.errors import LiptellError
from liptell.datasets.manifest import FORGE_SOURCE
from liptell.datasets.splits import LEARNED, among
from liptell.stages.failures import failures

MIN_TRUE_FAKES = 5


def open_store(*families: str) -> ClipStore:
    """The data's clips and the forged ones, with the features that these families have stored."""
    features = [layout.FEATURES / family for family in families]
    return ClipStore(layout.CLIPS, layout.FORGED_CLIPS, features=features)


def split_rows(split: str, min_true_fakes: int = MIN_TRUE_FAKES) -> pd.DataFrame:
    """With too few true fakes, the forged videos stand in for the split; otherwise they only train.

    They stand in alone. Beside untouched real videos, having been re-encoded would mean fake.
    """
    table = pd.read_parquet(layout.SPLITS, filters=[("split", "==", split)])
    more = pd.read_parquet(layout.FORGED_TABLE)
    at_home = among(more["original"], table["path"]) & among(more["donor"], table["path"])
    table = pd.concat([table, more[at_home]], ignore_index=True).fillna("")
    made = table["source"] == FORGE_SOURCE
    if made.any() and (table["label"][~made] == "fake").sum() < min_true_fakes:
        return table[made]
    return table if split == "train" else table[~made]


def usable_rows(split: str, *needed: str, min_true_fakes: int = MIN_TRUE_FAKES) -> pd.DataFrame:
    """Those that can be learned from. There must be some with each of the `needed` labels."""
    return _usable(split_rows(split, min_true_fakes), split, needed)


def genuine_reals(split: str) -> pd.DataFrame:
    """The usable real videos, with no forged twins. For `train`, those kept for pretraining too."""
    splits = list(LEARNED) if split == "train" else [split]
    rows = pd.read_parquet(
        layout.SPLITS, filters=[("split", "in", splits), ("label", "==", "real")]
    )
    return _usable(rows[rows["source"] != FORGE_SOURCE], split, ["real"] if split != "test" else [])


def _usable(rows: pd.DataFrame, split: str, needed: Sequence[str]) -> pd.DataFrame:
    rows = rows[~among(rows["path"], failures().index)]
    for label in needed:
        if label not in rows["label"].to_numpy():
            raise LiptellError(
                f"The {split} split has no usable {label} video. Add some, try another split.seed "
                f"or, for fakes, turn on `forge`. {layout.FAILURES} lists unusable videos."
            )
    return rows


def with_facts(rows: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The rows of the data's own readable videos, and their files' facts under the same index."""
    facts = pd.read_parquet(layout.FACTS, columns=["path", *FileFacts.model_fields])
    rows = rows[among(rows["path"], facts["path"])]
    return rows, facts.set_index("path").loc[rows["path"]].set_axis(rows.index)
