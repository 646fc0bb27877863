"""What a user should know about a data set before relying on it."""

from collections.abc import Iterator

from liptell.datasets.contents import MISSING, file_sizes
from liptell.datasets.layouts import Labelled
from liptell.datasets.manifest import LABELS, ORIGIN, UNNAMED


def counts(found: Labelled) -> dict[str, str | int]:
    table = found.table
    return {
        "layout": found.layout,
        "videos": len(table),
        **{label: int((table["label"] == label).sum()) for label in LABELS},
        "speakers": table["speaker"][table["speaker"] != ""].nunique(),
        "missing_files": int((file_sizes(table["path"]) == MISSING).sum()),
    }


def notes(found: Labelled) -> Iterator[str]:
    table = found.table
    if found.fake_is is not None:
        yield f"Read {found.fake_is} as fake and {1 - found.fake_is} as real."
    if len(unclear := table[~table["label"].isin(LABELS)]):
        first = unclear.iloc[0]
        yield (
            f"{len(unclear)} labels are neither real nor fake. "
            f"The first is {first['label']!r}, at {first[ORIGIN]}."
        )
    if unnamed := ((table["speaker"] == "") | table["speaker"].str.startswith(UNNAMED)).sum():
        yield f"{unnamed} videos name no speaker, so one person may be both trained and tested on."
    if found.layout == "lavdf":
        yield (
            "LAV-DF names nobody, so each original counts as a speaker. Its own splits keep people "
            "apart; split.afresh would not, and nothing matches them to VoxCeleb2's ids."
        )
