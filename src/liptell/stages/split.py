"""Gives every video its split."""

import pandas as pd

from liptell.core import layout
from liptell.core.errors import LiptellError
from liptell.core.files import write_json
from liptell.core.progress import console
from liptell.core.settings import Params
from liptell.datasets.manifest import SPLITS
from liptell.datasets.splits import assign_splits


def run(params: Params) -> None:
    table = pd.read_parquet(layout.VALIDATED)
    table["split"] = assign_splits(table, params.split)
    counts = {}
    for split in SPLITS:
        rows = table[table["split"] == split]
        if rows.empty:
            raise LiptellError(
                f"No video falls in the {split} split; there are {table['speaker'].nunique()} "
                "speakers. Add speakers, try another split.seed, or give a `split` column. "
                "For an experiment on one speaker, set split.by to clip."
            )
        real, speakers = int((rows["label"] == "real").sum()), rows["speaker"].nunique()
        counts[split] = {"real": real, "fake": len(rows) - real, "speakers": speakers}
        console.print(
            f"{split}: {real} real and {len(rows) - real} fake videos of {speakers} speakers"
        )
    table.to_parquet(layout.ASSIGNED)
    write_json(layout.REPORTS / "splits.json", {"by": params.split.by, **counts})
