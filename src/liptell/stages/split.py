"""Gives every video its split."""

import pandas as pd

from liptell.core import layout
from liptell.core.errors import LiptellError
from liptell.core.files import write_json
from liptell.core.progress import console
from liptell.core.settings import Params
from liptell.datasets.manifest import USE
from liptell.datasets.splits import HELD_OUT, LEARNED, UNUSED, WHY, assign_splits, borrows_from


def run(params: Params) -> None:
    table = assign_splits(pd.read_parquet(layout.VALIDATED), params.split, params.gate.min_videos)
    counts = {name: _count(table[table["split"] == name]) for name in (*LEARNED, *HELD_OUT)}
    for name, count in counts.items():
        if count["speakers"]:
            console.print(
                f"{name}: {count['real']} real and {count['fake']} fake videos "
                f"of {count['speakers']} speakers"
            )
    if not counts["gate"]["speakers"]:
        console.print(
            f"gate: under {params.gate.min_videos} videos of a class, so its speakers train too."
        )
        real, fake = counts["train"]["real"], counts["train"]["fake"]
        if min(real, fake or real) < params.gate.min_videos:  # with no fakes, they are forged
            console.print(
                "Even so there are too few, and the gate will refuse the model. Add videos, or "
                "lower gate.min_videos and expect less certain figures."
            )
    unused = table[WHY][table["split"] == UNUSED].value_counts().to_dict()
    for why, videos in unused.items():
        console.print(f"Set aside {videos} videos: {why}.")

    trained = table["speaker"][table["split"].isin(LEARNED)]
    familiar = table["split"].isin(HELD_OUT) & borrows_from(table, trained)
    if familiar.any():
        console.print(
            f"Kept {familiar.sum()} held-out fakes that borrow a training speaker's face or voice; "
            "the slice `donor_trained` shows whether they are easier."
        )
        held_out_fakes = table["split"].isin(HELD_OUT) & (table["label"] == "fake")
        table["donor_trained"] = familiar.map({True: "yes", False: "no"}).where(held_out_fakes, "")

    for name in ("train", "val", "test"):
        if not counts[name]["speakers"]:
            raise LiptellError(f"No video falls in the {name} split; {_advice(table, name)}")
    table.to_parquet(layout.ASSIGNED)
    report = {"unused": unused, "donor_trained": int(familiar.sum())}
    write_json(layout.REPORTS / "splits.json", {"by": params.split.by, **counts, **report})


def _count(rows: pd.DataFrame) -> dict[str, int]:
    real = int((rows["label"] == "real").sum())
    return {"real": real, "fake": len(rows) - real, "speakers": rows["speaker"].nunique()}


def _advice(table: pd.DataFrame, split: str) -> str:
    purpose = "test" if split == "test" else "train"
    if not table[USE].isin(["all", purpose]).any():
        return f"no data set in params.yaml has `use: all` or `use: {purpose}`."
    return (
        f"there are {table['speaker'].nunique()} speakers. Add speakers, try another split.seed, "
        "or give a `split` column. For an experiment on one speaker, set split.by to clip."
    )
