"""CSV and Parquet files as people save them, as tables of text indexed by line number."""

import csv
import gzip
import re
from collections.abc import Iterable, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

import pandas as pd
from pandas.api.types import is_list_like

from liptell.core.errors import LiptellError

MAX_TITLE_LINES = 100
BATCH = 2**10


def read_table(file: Path, required: Sequence[str]) -> pd.DataFrame:
    """With trimmed cells, "" where empty, no empty rows, and column names like `audio_label`."""
    table = _read_parquet(file) if file.suffix.lower() == ".parquet" else _read_csv(file, required)
    table.columns = pd.Index([_column_name(str(name)) for name in table.columns])
    table = table.loc[:, table.columns != ""]
    if repeated := list(table.columns[table.columns.duplicated()]):
        raise LiptellError(f"{file} has the column `{repeated[0]}` twice.")
    if missing := [name for name in required if name not in table]:
        raise LiptellError(f"{file} has no column `{missing[0]}`.")
    table = table.apply(lambda column: column.str.strip())
    return table[(table != "").any(axis=1)]


def has_columns(file: Path, required: Sequence[str]) -> bool:
    """By the header alone, so that a table with a fault in it is not mistaken for another kind."""
    if file.suffix.lower() == ".parquet":
        return _names_all(map(str, _read_parquet(file)), required)
    with open(file, encoding="utf-8-sig", errors="replace") as text:
        return bool(_find_header(islice(text, MAX_TITLE_LINES), required))


def _names_all(names: Iterable[str], required: Sequence[str]) -> bool:
    return set(required) <= set(map(_column_name, names))


def _column_name(text: str) -> str:
    return re.sub(r"[\s-]+", "_", text.replace('"', "").strip().lower())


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


def _read_csv(file: Path, required: Sequence[str]) -> pd.DataFrame:
    opener = gzip.open if file.suffix.lower() == ".gz" else open
    try:
        with opener(file, "rt", encoding="utf-8-sig") as text:
            return _parse_csv(file, text, required)
    except UnicodeDecodeError:
        raise LiptellError(f"{file} is not UTF-8 text. Save it as `CSV UTF-8`.") from None
    except (gzip.BadGzipFile, EOFError) as error:
        raise LiptellError(f"{file} cannot be unpacked: {error}") from None


def _parse_csv(file: Path, text: TextIO, required: Sequence[str]) -> pd.DataFrame:
    top = list(islice(text, MAX_TITLE_LINES))
    if not (found := _find_header(top, required)):
        names = ", ".join(f"`{name}`" for name in required)
        raise LiptellError(f"{file} has no header line with the columns {names}.")
    above, separator = found
    lines = chain(top[above:], text)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)

    def fitted(row: list[str]) -> list[str]:
        if any(map(str.strip, row[len(header) :])):
            raise LiptellError(
                f"{file}:{above + reader.line_num} has more fields than the header. "
                f"Quote any with a `{separator}`."
            )
        return (row + [""] * len(header))[: len(header)]

    try:
        header = next(reader)
        # In batches, since a million rows held as Python objects are slow and take a gigabyte.
        rows = (
            (above + reader.line_num, row if len(row) == len(header) else fitted(row))
            for row in reader
        )
        batches = [pd.DataFrame(columns=header, dtype=str)]
        while batch := dict(islice(rows, BATCH)):
            batches.append(pd.DataFrame(list(batch.values()), list(batch), header, dtype=str))
    except csv.Error as error:
        raise LiptellError(f"{file}:{above + reader.line_num} is not valid CSV: {error}") from None
    return pd.concat(batches)


def _find_header(lines: Iterable[str], required: Sequence[str]) -> tuple[int, str] | None:
    """How many lines are above the first that names the required columns, and its separator."""
    for above, line in enumerate(lines):
        separator = max(",;\t|", key=line.count)
        if _names_all(line.split(separator), required):
            return above, separator
    return None
