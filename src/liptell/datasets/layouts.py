"""Recognising how a data set is laid out, and reading its labels without opening any video."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from liptell.core.errors import LiptellError
from liptell.datasets import published
from liptell.datasets.manifest import (
    BITS,
    LABEL_COLUMNS,
    ORIGIN,
    REQUIRED,
    SPLIT_SPELLINGS,
    SPLITS,
    find_manifest,
    manifests_in,
    read_manifest,
    tidy,
)
from liptell.datasets.tables import has_columns
from liptell.media.find import SUFFIXES, videos_in

LABEL_FILES = (
    ("meta_data.csv",),
    ("meta_data.csv.gz",),
    ("train_metadata.json", "val_metadata.json"),
    ("metadata.min.json",),
    ("metadata.json", "*/metadata.json"),
)
"""Of the public sets. The first line that matches anything in a folder is the one read."""
FILE_READERS: dict[str, Callable[[Path], pd.DataFrame]] = {
    "fakeavceleb": published.fakeavceleb,
    "avdeepfake1m": published.avdeepfake1m,
    "lavdf": published.lavdf,
    "dfdc": published.dfdc,
}
TREE_READERS: dict[str, tuple[str, Callable[[pd.DataFrame], pd.DataFrame]]] = {
    "kodf": (published.KODF, published.kodf),
    "lrs3": (published.LRS3, published.lrs3),
    "voxceleb2": (published.VOXCELEB2, published.voxceleb2),
}
FOLDERS = rf"(?i)^(?:(?P<split>{'|'.join([*SPLITS, *SPLIT_SPELLINGS])})/)?(?P<label>real|fake)/"


@dataclass(frozen=True)
class Labelled:
    layout: str
    table: pd.DataFrame
    """As `read_manifest` gives it."""
    home: Path
    """The set's folder."""
    manifest: Path | None = None
    """The file that `read_manifest` reads as `table`, if there is one."""
    fake_is: int | None = None
    """Which of 0 and 1 was read as fake, if the labels were numbers."""


def read_dataset(path: Path, *, real: bool = False, fake_is: int | None = None) -> Labelled:
    """Read a set's folder or its label file.

    `real` declares videos real where nothing labels them; it overrules no label.
    `fake_is` says which of the labels 0 and 1 means fake.
    """
    if not path.exists():
        raise LiptellError(f"{path} does not exist.")
    if path.is_file():
        if path.suffix.lower() in SUFFIXES:
            return _unlabelled(path.parent, pd.Series([path.name]), real)
        return _from_label_files(path.parent, [path]) or _from_manifest(path, fake_is)

    # `liptell data add` writes a set's manifest beside its folder.
    if Path(f"{path}.dvc").is_file() and Path(f"{path}.csv").is_file():
        return replace(_from_manifest(Path(f"{path}.csv"), fake_is), home=path)
    if manifests_in(path):
        return _from_manifest(find_manifest(path), fake_is)
    for patterns in LABEL_FILES:
        files = sorted(file for pattern in patterns for file in path.glob(pattern))
        if found := _from_label_files(path, files):
            return found
    files = [file for file in path.glob("[!.]*") if file.suffix.lower() in (".csv", ".parquet")]
    tables = sorted(file for file in files if has_columns(file, REQUIRED))
    if len(tables) > 1:
        raise LiptellError(f"Both {tables[0]} and {tables[1]} hold labels. Give the one to read.")
    if tables:
        return _from_manifest(tables[0], fake_is)
    videos = _videos_in(path)
    return _from_tree(path, videos) or _unlabelled(path, videos, real)


def _from_manifest(file: Path, fake_is: int | None) -> Labelled:
    table = read_manifest(file)
    numbered = table[table[[*LABEL_COLUMNS]].isin(list(BITS)).any(axis=1)]
    if numbered.empty:
        return Labelled("manifest", table, file.parent, file)
    if fake_is is None:
        raise LiptellError(
            f"{numbered[ORIGIN].iloc[0]} has a label of 0 or 1 (or false or true), and data sets "
            "differ on which means fake. Pass --fake-is 1 or --fake-is 0."
        )
    return Labelled("manifest", read_manifest(file, fake_is), file.parent, fake_is=fake_is)


def _from_label_files(home: Path, files: list[Path]) -> Labelled | None:
    if not files or not (layout := _layout_of(files[0])):
        return None
    tables = []
    for file in files:
        table = FILE_READERS[layout](file)
        if table.empty:
            raise LiptellError(f"{file} lists no videos.")
        tables.append(tidy(table.assign(source=layout), file.parent))
    return Labelled(layout, pd.concat(tables, ignore_index=True), home)


def _layout_of(file: Path) -> str | None:
    """The public set whose label file this is."""
    if file.name in ("meta_data.csv", "meta_data.csv.gz"):
        return "fakeavceleb"
    if file.suffix == ".json":  # names like metadata.json are common, so a telling key decides
        with file.open("rb") as json:
            start = json.read(2**16)
        keys = {
            "avdeepfake1m": rb'"visual_fake_segments"',
            "lavdf": rb'"fake_periods"',
            "dfdc": rb'"label"\s*:\s*"(FAKE|REAL)"',
        }
        return next((layout for layout, key in keys.items() if re.search(key, start)), None)
    return None


def _from_tree(home: Path, videos: pd.Series) -> Labelled | None:
    """A layout in which the folders are the labels."""
    folders = videos.str.extract(FOLDERS)
    if folders["label"].notna().any():
        if len(strays := videos[folders["label"].isna()]):
            raise LiptellError(
                f"{home / strays.iloc[0]} is in neither real/ nor fake/, so it has no label."
            )
        return _found("folders", home, videos, folders.fillna(""))
    mp4s = videos[videos.str.endswith(".mp4")]  # VoxCeleb2 also has its sound alone, as .m4a
    for layout, (pattern, read) in TREE_READERS.items():
        if len(mp4s) and all(map(re.compile(pattern).fullmatch, mp4s)):
            table = read(mp4s.str.extract(f"^{pattern}").fillna(""))
            return _found(layout, home, mp4s, table.assign(source=layout))
    return None


def _unlabelled(home: Path, videos: pd.Series, real: bool) -> Labelled:
    if videos.empty:
        raise LiptellError(f"There are no videos in {home}, and no manifest.csv.")
    if not real:
        raise LiptellError(
            f"Nothing labels the videos in {home}. If all of them are real, pass --real. Otherwise "
            "put them in real/ and fake/ folders, or add a manifest.csv with the columns `path` "
            "and `label`. For a public data set, give the folder that its download unpacks to."
        )
    return _found("real", home, videos, pd.DataFrame({"label": "real"}, videos.index))


def _found(layout: str, home: Path, videos: pd.Series, table: pd.DataFrame) -> Labelled:
    return Labelled(layout, tidy(table.assign(path=videos, **{ORIGIN: str(home)}), home), home)


def _videos_in(home: Path) -> pd.Series:
    try:
        return pd.Series(videos_in(home), dtype=str)
    except UnicodeEncodeError as error:
        raise LiptellError(f"The name {error.object!r} is not UTF-8. Rename the file.") from None
