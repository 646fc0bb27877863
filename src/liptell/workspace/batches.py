"""What is new for the data set `intake`: the folders of the inbox, and approved feedback."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from liptell.clips.update import stamp
from liptell.core import layout
from liptell.core.errors import LiptellError, TransientError
from liptell.datasets.contents import MISSING, file_sizes
from liptell.datasets.layouts import read_dataset
from liptell.datasets.manifest import ORIGIN, tidy
from liptell.monitoring.log import PredictionLog
from liptell.monitoring.records import Feedback
from liptell.workspace.data import place_in_set
from liptell.workspace.sources import Source

MARK, SOURCE = "_mark", "_source"

Ledger = dict[str, str]
"""By its path in the set, a stamp of what each video's source said when it was taken."""


class Batch(NamedTuple):
    rows: pd.DataFrame
    """Those that are new. Each has its `path` in the set, its `MARK` and its `SOURCE`."""
    fetch: Callable[[str, Path], object]
    modified: list[float]
    """When each video was written, where one can be written again."""
    divisible: bool = False
    """Whether its videos have nothing to do with each other, so that some may go in alone."""


def inbox_entries(inbox: Source) -> list[Path]:
    # In S3, a prefix with nothing under it does not exist.
    if not inbox.path.is_dir() and "://" not in inbox.address:
        raise TransientError(f"The inbox, {inbox.address}, is not a folder.")
    return [path for path in _visible(inbox.path) if not path.is_dir() or _visible(path)]


def from_inbox(inbox: Source, folder: Path, ledger: Ledger) -> Batch:
    def shown(text: str) -> str:
        return text.replace(str(inbox.path), inbox.address)

    if not folder.is_dir():
        raise LiptellError("It is not in a batch's folder.")
    try:
        rows = read_dataset(folder).table
    except LiptellError as error:
        raise LiptellError(shown(str(error))) from None
    home, sizes = os.path.abspath(folder), file_sizes(rows["path"])
    videos = [os.path.abspath(path) for path in rows["path"]]
    said = rows.drop(columns=["path", ORIGIN]).to_dict("records")
    marks = [
        stamp(sorted((key, text) for key, text in row.items() if text), size)
        for row, size in zip(said, sizes.tolist(), strict=True)
    ]
    name = place_in_set(home, os.path.dirname(home))
    places = [f"{layout.INTAKE}/inbox/{name}/{place_in_set(video, home)}" for video in videos]
    rows = rows.assign(
        path=places, **{MARK: marks, SOURCE: videos, ORIGIN: rows[ORIGIN].map(shown)}
    )
    known = rows["path"].map(ledger.get)
    rows = rows[known.isna() | ((known != rows[MARK]) & (sizes != MISSING))]
    for fault, faulty in {
        "lists a video outside its batch": ~rows[SOURCE].str.startswith(os.path.join(home, "")),
        "lists a video that is not there yet": sizes[rows.index] == MISSING,
        "gives a `split`, which only `liptell data add` takes": rows["split"] != "",
    }.items():
        if faulty.any():
            raise LiptellError(f"{rows[ORIGIN][faulty].iloc[0]} {fault}.")
    return Batch(
        rows.assign(source=rows["source"].replace("", "inbox")),
        lambda video, to: inbox.fetch(Path(video), to),
        [os.path.getmtime(video) for video in rows[SOURCE]],
    )


def from_feedback(log: PredictionLog, ledger: Ledger) -> Batch:
    rows = []
    for said in log.read(Feedback):
        place, mark = str(layout.INTAKE_FEEDBACK / said.id), stamp(said.label, said.speaker)
        if said.approved and ledger.get(place) != mark and log.has_video(said.id):
            rows.append((place, said.label, said.speaker or "", said.id, said.id, mark))
    table = pd.DataFrame(
        rows, columns=["path", "label", "speaker", ORIGIN, SOURCE, MARK], dtype=str
    )
    return Batch(tidy(table.assign(source="feedback"), Path()), log.get_video, [], divisible=True)


def _visible(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*") if not path.name.startswith("."))
