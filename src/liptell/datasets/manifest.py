"""Manifests: a row a video. Reading tidies spelling; `validation` judges the content."""

import csv
import io
import os
import re
from pathlib import Path

import pandas as pd
from pandas.api.types import is_list_like

from liptell.core.errors import LiptellError
from liptell.core.files import digest

REQUIRED = ("path", "label")
OPTIONAL = ("video_label", "audio_label", "speaker", "method", "source", "split", "fake_segments")
ORIGIN = "_origin"
"""Added to every row: the file and line that it came from."""
DATASET = "_dataset"
"""Added when manifests are joined: the name of the set that a row is from."""
UNNAMED = "video:"
"""Starts the stand-in speaker of a video that names none."""

DEMO_SOURCE = "liptell-demo"
"""The `source` of generated videos. A model that trained on any is marked as a demo."""
FORGE_SOURCE = "liptell-forge"
"""The `source` of forged videos and their real twins, which marks them wherever they go."""

LABELS = ("real", "fake")
SPLITS = ("train", "val", "test")
SPLIT_SPELLINGS = {
    "training": "train",
    "valid": "val",
    "validation": "val",
    "dev": "val",
    "testing": "test",
}


def manifests_in(folder: Path) -> list[Path]:
    return [f for f in folder.iterdir() if f.name.lower() in ("manifest.csv", "manifest.parquet")]


def find_manifest(path: Path) -> Path:
    """`path` itself, or the manifest in the folder `path`."""
    if path.is_file():
        return path
    if not path.is_dir():
        raise LiptellError(f"{path} does not exist.")
    found = manifests_in(path)
    if len(found) != 1:
        raise LiptellError(
            f"{path} must hold one manifest.csv or manifest.parquet, with the columns `path` and "
            f"`label`; it holds {len(found)}. You can also give the manifest's own path."
        )
    return found[0]


def read_manifest(file: Path) -> pd.DataFrame:
    """All of the known columns as text, "" where empty, with paths that open from here."""
    table = _read_parquet(file) if file.suffix.lower() == ".parquet" else _read_csv(file)
    table.columns = pd.Index([str(name).strip().lower() for name in table.columns])
    table = table.loc[:, table.columns != ""]
    if repeated := list(table.columns[table.columns.duplicated()]):
        raise LiptellError(f"{file} has the column `{repeated[0]}` twice.")
    if missing := [name for name in REQUIRED if name not in table]:
        raise LiptellError(f"{file} has no column `{missing[0]}`.")

    table = table.apply(lambda column: column.str.strip())
    table = table[(table != "").any(axis=1)]
    table = table.assign(**{name: "" for name in OPTIONAL if name not in table})
    for name in ("label", "video_label", "audio_label", "speaker", "split"):
        table[name] = table[name].str.lower()
    table["split"] = table["split"].replace(SPLIT_SPELLINGS)
    table["path"] = [
        path and os.path.normpath(os.path.join(file.parent, path.replace("\\", "/")))
        for path in table["path"]
    ]
    table[ORIGIN] = [f"{file}:{line}" for line in table.index]
    return table.reset_index(drop=True)


def with_speakers(table: pd.DataFrame) -> pd.DataFrame:
    """Give each video without a speaker one of its own, which its exact copies share."""
    unnamed = table["path"][table["speaker"] == ""]
    stand_ins = {
        row: UNNAMED + digest(Path(path))[:16]
        for row, path in unnamed.items()
        if os.path.isfile(path)
    }
    return table.assign(
        speaker=pd.Series(stand_ins, dtype=str).reindex(table.index).fillna(table["speaker"])
    )


def _read_parquet(file: Path) -> pd.DataFrame:
    try:
        table = pd.read_parquet(file).reset_index(drop=True)
    except ValueError as error:
        raise LiptellError(f"{file} is not a Parquet file: {error}") from None
    for name in table.select_dtypes(object, exclude="str"):  # lists, such as `fake_segments`
        table[name] = table[name].map(
            lambda x: pd.Series(x).to_json(orient="values") if is_list_like(x) else x
        )
    return table.astype(str).mask(table.isna(), "").set_axis(table.index + 1)


def _find_header(file: Path, lines: list[str]) -> tuple[int, str]:
    """How many lines are above the first that names the required columns, and its separator."""
    for above, line in enumerate(lines[:100]):
        separator = max(",;\t|", key=line.count)
        if set(REQUIRED) <= {re.sub(r'["\s]', "", name) for name in line.lower().split(separator)}:
            return above, separator
    raise LiptellError(f"{file} has no header line with the columns `path` and `label`.")


def _read_csv(file: Path) -> pd.DataFrame:
    """Indexed by line number."""
    try:
        lines = io.StringIO(file.read_text("utf-8-sig")).readlines()
    except UnicodeDecodeError:
        raise LiptellError(f"{file} is not UTF-8 text. Save it as `CSV UTF-8`.") from None
    above, separator = _find_header(file, lines)
    reader = csv.reader(lines[above:], delimiter=separator, skipinitialspace=True, strict=True)
    rows = {}
    try:
        header = next(reader)
        for row in reader:
            rows[above + reader.line_num] = row
    except csv.Error as error:
        raise LiptellError(f"{file}:{above + reader.line_num} is not valid CSV: {error}") from None
    for number, row in rows.items():
        if any(row[len(header) :]):
            raise LiptellError(
                f"{file}:{number} has more fields than the header. Quote any with a `{separator}`."
            )
        row[:] = (row + [""] * len(header))[: len(header)]
    return pd.DataFrame(list(rows.values()), list(rows), header, dtype=str)
