"""Bringing a data set into a workspace."""

import hashlib
import os
import re
import shutil
from pathlib import Path

from ruamel.yaml import YAML

from liptell.core.errors import LiptellError
from liptell.core.files import atomic
from liptell.core.layout import DATA, PARAMS
from liptell.core.progress import track
from liptell.core.settings import NAME_PATTERN, read_params
from liptell.datasets.manifest import ORIGIN, REQUIRED, find_manifest, read_manifest
from liptell.workspace.pipeline import dvc


def add_dataset(root: Path, source: Path, name: str | None) -> Path:
    """Copy a set into `data/`, under DVC, and list it in params.yaml. Returns its manifest."""
    manifest = find_manifest(source).absolute()
    name = name or re.sub(r"[^A-Za-z0-9_-]+", "-", manifest.parent.resolve().name).strip("-_")
    if not re.fullmatch(NAME_PATTERN, name):
        raise LiptellError("Give a --name made of letters, digits, `_` and `-`.")
    folder = root / DATA / name
    in_place = manifest.parent.resolve() == folder.resolve()
    if name in read_params(root / PARAMS).datasets or (folder.exists() and not in_place):
        raise LiptellError(f"There is already a data set named '{name}'. Give another --name.")

    if not in_place:
        with atomic(folder) as draft:
            _copy(manifest, draft)
    if not dvc(root, "add", "--quiet", str(DATA / name)):
        raise LiptellError(
            f"DVC could not add it. Once that is put right: liptell data add {folder}"
        )
    listed = DATA / name / (manifest.name if in_place else "manifest.csv")
    _list_in_params(root / PARAMS, name, listed)
    return listed


def _copy(manifest: Path, folder: Path) -> None:
    """Copy the listed videos, and write their manifest beside them."""
    table = read_manifest(manifest)
    home = Path(os.path.normpath(manifest.parent))
    places = []
    for path in track(table["path"], "Copying", len(table)):
        video = Path(path)
        if video.is_relative_to(home) or not path:
            place = video.relative_to(home) if path else Path()
        else:
            place = Path(
                "elsewhere", hashlib.sha256(bytes(video.parent)).hexdigest()[:8], video.name
            )
        places.append(place.as_posix())
        if video.is_file():  # validation names the missing ones
            (folder / place).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(video, folder / place)
    folder.mkdir(exist_ok=True)
    used = [c for c in table if c in REQUIRED or (c != ORIGIN and (table[c] != "").any())]
    table.assign(path=places)[used].to_csv(folder / "manifest.csv", index=False)


def _list_in_params(file: Path, name: str, manifest: Path) -> None:
    yaml = YAML()  # round trip: the user's comments and layout stay
    yaml.width = 4096
    params = yaml.load(file)
    params["datasets"][name] = {"manifest": manifest.as_posix()}
    with atomic(file) as draft:
        yaml.dump(params, draft)
