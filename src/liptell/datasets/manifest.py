"""Manifests: a row a video. Reading tidies spelling; `validation` judges the content."""

import os
from pathlib import Path

import pandas as pd

from liptell.core.errors import LiptellError
from liptell.datasets.contents import MISSING, file_sizes, sample_marks
from liptell.datasets.tables import read_table

REQUIRED = ("path", "label")
OPTIONAL = ("video_label", "audio_label", "speaker", "method", "source", "split", "fake_segments")
DONOR = "donor"
"""The speakers whose face or voice a fake borrows, with `;` between them."""
ORIGIN = "_origin"
"""Added to every row: the file and line that it came from."""
DATASET = "_dataset"
"""Added when manifests are joined: the name of the set that a row is from."""
USE = "_use"
"""Added when manifests are joined: what the row's set is for, as params.yaml says."""
UNNAMED = "video:"
"""Starts the stand-in speaker of a video that names none."""
NOBODY = ("unknown", "none", "null", "n/a", "#n/a", "-", "?")
"""Taken as a name, one of these would hide that its people may be in other splits too."""

DEMO_SOURCE = "liptell-demo"
"""The `source` of generated videos. A model that trained on any is marked as a demo."""
FORGE_SOURCE = "liptell-forge"
"""The `source` of forged videos and their real twins, which marks them wherever they go."""

LABELS = ("real", "fake")
LABEL_COLUMNS = ("label", "video_label", "audio_label")
BITS = {"0": 0, "0.0": 0, "false": 0, "1": 1, "1.0": 1, "true": 1}
SPLITS = ("train", "val", "gate", "test")
"""Those that a manifest may give."""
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


def read_manifest(file: Path, fake_is: int | None = None) -> pd.DataFrame:
    """All of the known columns as text, "" where empty, with paths that open from here.

    Labels of 0 and 1 are left as they are unless `fake_is` says which means fake.
    """
    table = read_table(file, REQUIRED)
    table["path"] = table["path"].str.replace("\\", "/")
    table = tidy(table.assign(**{ORIGIN: f"{file}:" + table.index.astype(str)}), file.parent)
    if fake_is is not None:
        meanings = {text: LABELS[bit == fake_is] for text, bit in BITS.items()}
        for name in LABEL_COLUMNS:
            table[name] = table[name].replace(meanings)
    return table


def tidy(table: pd.DataFrame, home: Path) -> pd.DataFrame:
    """Rows whose paths are relative to `home`, in the form that `read_manifest` gives."""
    absent = [name for name in (*OPTIONAL, DONOR) if name not in table]
    table = table.assign(**dict.fromkeys(absent, "")).reset_index(drop=True)
    for name in (*LABEL_COLUMNS, "speaker", DONOR, "split"):
        table[name] = table[name].str.lower()
    for name in ("speaker", DONOR):  # macOS stores an accent apart from its letter
        table[name] = table[name].str.normalize("NFC").mask(table[name].isin(NOBODY), "")
    table["split"] = table["split"].replace(SPLIT_SPELLINGS)
    folder = str(home)
    paths = [
        path and os.path.normpath(os.path.join(folder, path)) for path in table["path"].tolist()
    ]
    return table.assign(path=pd.Series(paths, dtype=str))


def with_speakers(table: pd.DataFrame) -> pd.DataFrame:
    """Give each video without a speaker one of its own, which its exact copies share."""
    paths = table["path"][table["speaker"] == ""]
    sizes = file_sizes(paths)
    stand_ins = UNNAMED + sample_marks(paths[sizes != MISSING], sizes[sizes != MISSING])
    return table.assign(speaker=stand_ins.reindex(table.index).fillna(table["speaker"]))
