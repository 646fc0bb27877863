"""The videos that a version was made from."""

import pandas as pd

from liptell.core import layout
from liptell.datasets.manifest import DATASET
from liptell.datasets.splits import HELD_OUT, LEARNED, UNUSED, WHY
from liptell.registry.versions import Registry, Version

COLUMNS = ["data", "path", "label", "speaker", "method", "source", "split", "why", "new"]
BATCH = rf"^{layout.DATA}/({layout.INTAKE.name}/(?:inbox/)?[^/]+)/"


def videos_of(version: Version) -> pd.DataFrame:
    """A row a video. It is `new` unless the champion before had it, with the same label."""
    registry = Registry()
    table = _splits(registry, version)
    with registry.report(version, layout.FAILURES.name) as file:
        failures = pd.read_csv(file, dtype=str, keep_default_na=False).set_index("path")["code"]
    failed = table["path"].isin(failures.index) & table["split"].isin([*LEARNED, "val"])
    before = table.iloc[:0]
    if version.compared_with:
        before = _splits(registry, registry.get(version.compared_with))
    return table.assign(
        data=table["path"].str.extract(BATCH)[0].fillna(table[DATASET]),
        split=table["split"].mask(failed, UNUSED),
        why=table[WHY].mask(failed, table["path"].map(failures)),
        new=table["label"] != table["path"].map(before.set_index("path")["label"]),
    )[COLUMNS]


def counted(videos: pd.DataFrame) -> pd.DataFrame:
    """A row for each data set, and each batch that was taken in."""
    labels, splits = (pd.crosstab(videos["data"], videos[name]) for name in ("label", "split"))
    counts = labels.reindex(columns=["real", "fake"], fill_value=0)
    counts["speakers"] = videos.groupby("data")["speaker"].nunique()
    counts = counts.join(splits[[name for name in (*LEARNED, *HELD_OUT, UNUSED) if name in splits]])
    return counts.assign(new=videos.groupby("data")["new"].sum()).reset_index()


def as_text(videos: pd.DataFrame) -> pd.DataFrame:
    """For a spreadsheet, which would run a name that looks like a formula."""
    return videos.replace(r"^(?=\s*[-+=@])", "'", regex=True)


def _splits(registry: Registry, version: Version) -> pd.DataFrame:
    with registry.splits(version) as file:
        return pd.read_parquet(file)
