"""The usable videos of one split, as the stages that learn from them want them."""

import pandas as pd

from liptell.clips.store import ClipStore
from liptell.core import layout
from liptell.core.errors import LiptellError
from liptell.training.batches import Examples


def usable_rows(split: str) -> pd.DataFrame:
    table = pd.read_parquet(layout.SPLITS, filters=[("split", "==", split)])
    return table[~table["path"].isin(pd.read_csv(layout.FAILURES)["path"])]


def examples(store: ClipStore, split: str, *labels: str) -> Examples:
    """The videos with these labels. There must be some of each."""
    rows = usable_rows(split)
    for label in labels:
        if label not in rows["label"].to_numpy():
            raise LiptellError(
                f"The {split} split has no usable {label} video. Add some, or try another "
                f"split.seed. {layout.FAILURES} lists the videos that could not be used."
            )
    rows = rows[rows["label"].isin(labels)]
    return Examples(store, list(rows["path"]), list(rows["label"] == "fake"))
