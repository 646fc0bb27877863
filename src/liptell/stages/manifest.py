"""Joins the data sets' manifests into one table."""

import os

import pandas as pd

from liptell.core import layout
from liptell.core.errors import LiptellError
from liptell.core.settings import Dataset, Params
from liptell.datasets.manifest import DATASET, USE, find_manifest, read_manifest, with_speakers


def run(params: Params) -> None:
    datasets = dict(params.datasets)
    if layout.INTAKE_MANIFEST.exists():
        datasets.setdefault(layout.INTAKE.name, Dataset(manifest=layout.INTAKE_MANIFEST))
    if not datasets:
        raise LiptellError("There is no data yet. Add some with `liptell data add PATH`.")
    tables = []
    for name, dataset in datasets.items():
        table = read_manifest(find_manifest(dataset.manifest))
        # A change to a file elsewhere would go unseen, and stale results would pass as current.
        outside = table[(table["path"] != "") & ~table["path"].str.startswith(f"{layout.DATA}/")]
        if len(outside):
            raise LiptellError(
                f"{outside['path'].iloc[0]}, in the data set '{name}', is outside data/, where DVC "
                "cannot version it. `liptell data add` copies a set in."
            )
        if link := _linked_folder(table["path"]):
            raise LiptellError(
                f"{link}, in the data set '{name}', is a link to a folder. DVC does not follow "
                "those, so it cannot version the videos. Put the folder itself there."
            )
        table["source"] = table["source"].replace("", name)
        tables.append(table.assign(**{DATASET: name, USE: dataset.use}))
    with_speakers(pd.concat(tables, ignore_index=True).fillna("")).to_parquet(layout.MANIFEST)


def _linked_folder(paths: pd.Series) -> str | None:
    """A link on the way from data/ to one of these files."""
    folders: set[str] = set(paths.tolist())
    while folders := set(map(os.path.dirname, folders)) - {"", str(layout.DATA)}:
        if links := list(filter(os.path.islink, folders)):
            return min(links)
    return None
