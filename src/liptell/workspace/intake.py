"""Taking new labelled videos into the data set `intake`, and deleted ones out of it.

A ledger in the set says what each video's source said when it was taken. A video is taken again
only if that changes, so a person's corrections to the set's manifest stand.
"""

import json
import os
import shutil
from collections.abc import Callable, Collection
from contextlib import chdir
from dataclasses import dataclass, field
from functools import partial
from importlib.metadata import version
from pathlib import Path

import pandas as pd
from pydantic import Field

from liptell.clips.update import stamp
from liptell.core import layout
from liptell.core.errors import LiptellError, TransientError
from liptell.core.files import write_json
from liptell.core.progress import track
from liptell.core.schema import Record
from liptell.core.settings import read_params
from liptell.datasets.contents import file_sizes
from liptell.datasets.manifest import DATASET, ORIGIN, read_manifest, with_speakers
from liptell.monitoring.log import PredictionLog
from liptell.monitoring.records import Deletion
from liptell.workspace.batches import (
    MARK,
    SOURCE,
    Batch,
    Ledger,
    from_feedback,
    from_inbox,
    inbox_entries,
)
from liptell.workspace.data import LINKED, dvc_add, write_manifest
from liptell.workspace.sources import open_source

INBOX = "LIPTELL_INBOX"
"""The environment variable that names a folder or an S3 prefix, with a folder for each batch."""
LEDGER = layout.INTAKE / "taken.json"
SCRATCH = layout.DATA / ".partial-intake"
CHANGING = SCRATCH / "changing"
"""While this exists, the set may differ from its version in DVC, and not by a person's hand."""
REFUSALS = layout.STATE / "refused"


@dataclass
class Intake:
    taken: dict[str, int] = field(default_factory=dict)
    """By batch, how many videos."""
    refused: dict[str, str] = field(default_factory=dict)
    """By batch or by part of one, why it was left where it is."""
    removed: int = 0
    """Videos that had been deleted from the prediction log."""


class Refusal(Record):
    """Of a batch that had to be fetched to be judged, and need not be until its `case` changes."""

    case: str
    sizes: list[int]
    why: str
    culprits: list[str] = Field(default_factory=list)


class RowsError(LiptellError):
    """`culprits` has the `ORIGIN` of the rows that are at fault, or of the first of them."""

    def __init__(self, why: str, culprits: list[str]) -> None:
        super().__init__(why)
        self.culprits = culprits


def interrupted(root: Path) -> bool:
    return (root / CHANGING).exists()


def take_in(root: Path) -> Intake:
    """Every step can be repeated after an interruption. The sources are only read."""
    with chdir(root):
        for part in (layout.INTAKE, layout.INTAKE_MANIFEST):
            if Path(f"{part}.dvc").exists() and not part.exists():  # or a new one would replace it
                raise LiptellError(f"{part} is under DVC, and is not here. Run `dvc pull`.")
        log, ledger = PredictionLog(), json.loads(LEDGER.read_bytes()) if LEDGER.exists() else {}
        deleted = {str(layout.INTAKE_FEEDBACK / each.id) for each in log.read(Deletion)}
        result = Intake(removed=_remove(deleted & set(ledger), ledger))

        def attempt(name: str, read: Callable[[], Batch]) -> None:
            try:
                _take_what_passes(name, read(), ledger, result)
            except TransientError:
                raise
            except LiptellError as error:  # one bad batch does not hold up the others
                result.refused[name] = str(error)

        if address := os.environ.get(INBOX):
            with open_source(address) as inbox:
                for folder in inbox_entries(inbox):
                    attempt(f"inbox/{folder.name}", partial(from_inbox, inbox, folder, ledger))
        attempt("feedback", partial(from_feedback, log, ledger))

        if interrupted(root) and layout.INTAKE_MANIFEST.exists():
            dvc_add(root, root / layout.INTAKE, LINKED)
            dvc_add(root, root / layout.INTAKE_MANIFEST, {})
        shutil.rmtree(SCRATCH, ignore_errors=True)
    return result


def _take_what_passes(name: str, batch: Batch, ledger: Ledger, result: Intake) -> None:
    while len(rows := batch.rows):
        try:
            _take(name, batch, ledger)
        except RowsError as error:
            faulty = rows[ORIGIN].isin(error.culprits)
            if not (batch.divisible and faulty.any()):
                raise
            first, *others = rows[ORIGIN][faulty]
            more = f" and {len(others)} more" if others else ""
            result.refused[f"{name}/{first}{more}"] = str(error)
            batch = batch._replace(rows=rows[~faulty])
        else:
            result.taken[name] = len(rows)
            return


def _take(name: str, batch: Batch, ledger: Ledger) -> None:
    rows = batch.rows
    unnamed = rows[ORIGIN][rows["speaker"] == ""].tolist()
    if unnamed and read_params().gate.need_speakers:
        why = f"{unnamed[0]} names no speaker, which gate.need_speakers asks for."
        raise RowsError(why, unnamed)
    kept = _without(set(rows["path"])) if layout.INTAKE_MANIFEST.exists() else rows.iloc[:0]
    drafts = _fetch_if_valid(name, batch, kept)

    CHANGING.touch()
    for place, draft in zip(map(Path, rows["path"]), drafts, strict=True):
        place.parent.mkdir(parents=True, exist_ok=True)
        draft.replace(place)
    ledger |= dict(zip(rows["path"], rows[MARK], strict=True))
    _write(pd.concat([kept, rows]).drop(columns=[MARK, SOURCE]).fillna(""), ledger)


def _remove(places: set[str], ledger: Ledger) -> int:
    if places:
        SCRATCH.mkdir(exist_ok=True)
        CHANGING.touch()
        for place in places:
            Path(place).unlink(missing_ok=True)
            del ledger[place]
        _write(_without(places), ledger)
    return len(places)


def _without(places: Collection[str]) -> pd.DataFrame:
    table = read_manifest(layout.INTAKE_MANIFEST)
    return table[~table["path"].isin(places)]


def _write(table: pd.DataFrame, ledger: Ledger) -> None:
    """The ledger goes last: until then, the next run does all of it again."""
    paths = table["path"].str.removeprefix(f"{layout.DATA}/")
    write_manifest(table.assign(path=paths).sort_values("path"), layout.INTAKE_MANIFEST)
    write_json(LEDGER, dict(sorted(ledger.items())))


def _fetch_if_valid(name: str, batch: Batch, kept: pd.DataFrame) -> list[Path]:
    if layout.VALIDATED.exists():
        others = pd.read_parquet(layout.VALIDATED)
        kept = pd.concat([kept, others[others[DATASET] != layout.INTAKE.name]], ignore_index=True)
    # Of the videos that are here already, only a copy of a new one can be at odds with it.
    rows, sizes_here, memo = batch.rows, file_sizes(kept["path"]), REFUSALS / stamp(name)

    def case(sizes: list[int]) -> str:
        rivals = kept.loc[sizes_here.isin(sizes), ["path", "label", "speaker"]]
        tables = (table.to_csv(index=False) for table in (rows.drop(columns=SOURCE), rivals))
        return stamp(version("liptell"), batch.modified, *tables)

    earlier = Refusal.model_validate_json(memo.read_bytes()) if memo.exists() else None
    if earlier and earlier.case == case(earlier.sizes):
        raise RowsError(earlier.why, earlier.culprits)
    SCRATCH.mkdir(parents=True, exist_ok=True)
    drafts = [SCRATCH / stamp(place) for place in rows["path"]]
    for source, draft in track(zip(rows[SOURCE], drafts, strict=True), name, len(rows)):
        batch.fetch(source, draft)
    fetched = rows.assign(path=list(map(str, drafts)))
    sizes = file_sizes(fetched["path"]).tolist()
    try:
        _validate(pd.concat([fetched, kept[sizes_here.isin(sizes)]], ignore_index=True))
    except RowsError as error:
        refusal = Refusal(case=case(sizes), sizes=sizes, why=str(error), culprits=error.culprits)
        write_json(memo, refusal.model_dump())
        raise
    memo.unlink(missing_ok=True)
    return drafts


def _validate(table: pd.DataFrame) -> None:
    """By the pipeline's rules, so that what would stop every later run does not get in."""
    from liptell.validation.expectations import require_passed  # slow, and seldom needed
    from liptell.validation.manifest import check_manifest

    findings = check_manifest(with_speakers(table.fillna("")), None)
    try:
        require_passed(findings)
    except LiptellError as error:
        culprits = [row.partition(": ")[0] for finding in findings for row in finding.rows]
        raise RowsError(str(error), culprits) from None
