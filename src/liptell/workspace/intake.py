"""Taking new labelled videos into the data set `intake`: from the inbox, and from feedback.

A ledger in the set says what each video's source said when it was taken. A video is taken again
only if that changes, so a person's corrections to the set's manifest stand.
"""

import json
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import chdir
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from liptell.clips.update import stamp
from liptell.core import layout
from liptell.core.errors import LiptellError, TransientError
from liptell.core.files import write_json
from liptell.core.progress import track
from liptell.core.settings import read_params
from liptell.datasets.contents import MISSING, file_sizes
from liptell.datasets.layouts import read_dataset
from liptell.datasets.manifest import DATASET, ORIGIN, read_manifest, tidy, with_speakers
from liptell.monitoring.log import PredictionLog
from liptell.monitoring.records import Feedback
from liptell.workspace.data import LINKED, dvc_add, place_in_set, write_manifest
from liptell.workspace.sources import Source, open_source

INBOX = "LIPTELL_INBOX"
"""The environment variable that names a folder or an S3 prefix, with a folder for each batch."""
LEDGER = layout.INTAKE / "taken.json"
SCRATCH = layout.DATA / ".partial-intake"
CHANGING = SCRATCH / "changing"
"""While this exists, the set may differ from its version in DVC, and not by a person's hand."""
MARK, SOURCE = "_mark", "_source"

Ledger = dict[str, str]


class Batch(NamedTuple):
    name: str
    rows: pd.DataFrame
    """Those that are new. Each has its `path` in the set, its `MARK` and its `SOURCE`."""
    fetch: Callable[[str, Path], object]


@dataclass
class Intake:
    taken: dict[str, int] = field(default_factory=dict)
    """By batch, how many videos."""
    refused: dict[str, str] = field(default_factory=dict)
    """By batch, why it was left where it is."""


def interrupted(root: Path) -> bool:
    return (root / CHANGING).exists()


def take_in(root: Path) -> Intake:
    """Every step can be repeated after an interruption. The sources are only read."""
    with chdir(root):
        for part in (layout.INTAKE, layout.INTAKE_MANIFEST):
            if Path(f"{part}.dvc").exists() and not part.exists():  # or a new one would replace it
                raise LiptellError(f"{part} is under DVC, and is not here. Run `dvc pull`.")
        result, ledger = Intake(), json.loads(LEDGER.read_bytes()) if LEDGER.exists() else {}

        def attempt(name: str, read: Callable[[], Batch], shown: Callable[[str], str]) -> None:
            try:
                if len((batch := read()).rows):
                    _take(batch, ledger)
                    result.taken[name] = len(batch.rows)
            except TransientError:
                raise
            except LiptellError as error:  # one bad batch does not hold up the others
                result.refused[name] = shown(str(error))

        if address := os.environ.get(INBOX):
            with open_source(address) as inbox:
                for folder in _batches(inbox):
                    attempt(
                        f"inbox/{folder.name}",
                        partial(_from_inbox, inbox, folder, ledger),
                        lambda text: text.replace(str(inbox.path), inbox.address),
                    )
                if strays := [f.name for f in _visible(inbox.path) if not f.is_dir()]:
                    result.refused["inbox"] = f"{strays[0]} is not in a batch's folder."
        attempt("feedback", partial(_from_feedback, PredictionLog(), ledger), str)

        if interrupted(root) and layout.INTAKE_MANIFEST.exists():
            dvc_add(root, root / layout.INTAKE, LINKED)
            dvc_add(root, root / layout.INTAKE_MANIFEST, {})
        shutil.rmtree(SCRATCH, ignore_errors=True)
    return result


def _visible(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*") if not path.name.startswith("."))


def _batches(inbox: Source) -> Iterator[Path]:
    # In S3, a prefix with nothing under it does not exist.
    if not inbox.path.is_dir() and "://" not in inbox.address:
        raise TransientError(f"{INBOX} names {inbox.address}, which is not a folder.")
    return (path for path in _visible(inbox.path) if path.is_dir() and _visible(path))


def _from_inbox(inbox: Source, folder: Path, ledger: Ledger) -> Batch:
    name, rows = f"inbox/{folder.name}", read_dataset(folder).table
    home, sizes = os.path.abspath(folder), file_sizes(rows["path"])
    videos = [os.path.abspath(path) for path in rows["path"]]
    said = rows.drop(columns=["path", ORIGIN]).to_dict("records")
    marks = [
        stamp(sorted((key, text) for key, text in row.items() if text), size)
        for row, size in zip(said, sizes.tolist(), strict=True)
    ]
    places = [f"{layout.INTAKE}/{name}/{place_in_set(video, home)}" for video in videos]
    rows = rows.assign(path=places, **{MARK: marks, SOURCE: videos})
    known = rows["path"].map(ledger.get)
    rows = rows[known.isna() | ((known != rows[MARK]) & (sizes != MISSING))]
    for fault, faulty in {
        "lists a video outside its batch": ~rows[SOURCE].str.startswith(os.path.join(home, "")),
        "lists a video that is not there yet": sizes[rows.index] == MISSING,
        "gives a `split`, which only `liptell data add` takes": rows["split"] != "",
    }.items():
        if faulty.any():
            raise LiptellError(f"{rows[ORIGIN][faulty].iloc[0]} {fault}.")
    rows = rows.assign(source=rows["source"].replace("", "inbox"))
    return Batch(name, rows, lambda video, to: inbox.fetch(Path(video), to))


def _from_feedback(log: PredictionLog, ledger: Ledger) -> Batch:
    rows = []
    for said in log.read(Feedback):
        place, mark = f"{layout.INTAKE}/feedback/{said.id}", stamp(said.label, said.speaker)
        if said.approved and ledger.get(place) != mark and log.has_video(said.id):
            rows.append((place, said.label, said.speaker or "", said.id, said.id, mark))
    table = pd.DataFrame(
        rows, columns=["path", "label", "speaker", ORIGIN, SOURCE, MARK], dtype=str
    )
    return Batch("feedback", tidy(table.assign(source="feedback"), Path()), log.get_video)


def _take(batch: Batch, ledger: Ledger) -> None:
    rows = batch.rows
    if read_params().gate.need_speakers and (unnamed := rows["speaker"] == "").any():
        raise LiptellError(
            f"{rows[ORIGIN][unnamed].iloc[0]} names no speaker, which gate.need_speakers asks for."
        )
    SCRATCH.mkdir(parents=True, exist_ok=True)
    drafts = [SCRATCH / stamp(place) for place in rows["path"]]
    for source, draft in track(zip(rows[SOURCE], drafts, strict=True), batch.name, len(rows)):
        batch.fetch(source, draft)

    kept = rows.iloc[:0]
    if layout.INTAKE_MANIFEST.exists():
        kept = read_manifest(layout.INTAKE_MANIFEST)
        kept = kept[~kept["path"].isin(rows["path"])]
    _validate(rows.assign(path=list(map(str, drafts))), kept)

    CHANGING.touch()
    for place, draft in zip(map(Path, rows["path"]), drafts, strict=True):
        place.parent.mkdir(parents=True, exist_ok=True)
        draft.replace(place)
    table = pd.concat([kept, rows]).drop(columns=[MARK, SOURCE]).fillna("").sort_values("path")
    paths = table["path"].str.removeprefix(f"{layout.DATA}/")
    write_manifest(table.assign(path=paths), layout.INTAKE_MANIFEST)
    ledger |= dict(zip(rows["path"], rows[MARK], strict=True))
    write_json(LEDGER, dict(sorted(ledger.items())))


def _validate(rows: pd.DataFrame, kept: pd.DataFrame) -> None:
    """By the pipeline's rules, so that what would stop every later run does not get in."""
    from liptell.validation.expectations import require_passed  # slow, and seldom needed
    from liptell.validation.manifest import check_manifest

    if layout.VALIDATED.exists():
        others = pd.read_parquet(layout.VALIDATED)
        kept = pd.concat([kept, others[others[DATASET] != layout.INTAKE.name]], ignore_index=True)
    # Of the videos that are here already, only a copy of a new one can be at odds with it.
    rivals = kept[file_sizes(kept["path"]).isin(file_sizes(rows["path"]))]
    table = pd.concat([rows, rivals], ignore_index=True).fillna("")
    require_passed(check_manifest(with_speakers(table), None))
