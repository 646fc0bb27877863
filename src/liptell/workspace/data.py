"""Bringing a data set into a workspace."""

import os
import re
import shutil
from multiprocessing.pool import ThreadPool
from pathlib import Path

import pandas as pd
from dvc.exceptions import DvcException
from dvc.repo import Repo
from ruamel.yaml import YAML

from liptell.clips.update import stamp
from liptell.core.errors import LiptellError
from liptell.core.files import atomic
from liptell.core.layout import DATA, INTAKE, PARAMS
from liptell.core.progress import track
from liptell.core.settings import NAME_PATTERN, Use, read_params
from liptell.datasets.layouts import Labelled
from liptell.datasets.manifest import ORIGIN, REQUIRED
from liptell.workspace.leftovers import clear_stale_lock
from liptell.workspace.sources import Source

COPIERS = 8
LINKED = {"cache": {"type": "hardlink,symlink"}}
"""For liptell's own copies of videos, which DVC then shares with its cache and makes read-only."""


def add_dataset(
    root: Path, source: Source, found: Labelled, name: str | None, use: Use
) -> tuple[str, Path]:
    """Put a set in `data/`, under DVC, and list it in params.yaml. Returns its name and manifest.

    Listing it comes last, and every step before that can be repeated after an interruption.
    """
    name = name or re.sub(r"[^A-Za-z0-9_-]+", "-", found.home.resolve().name).strip("-_")
    if not re.fullmatch(NAME_PATTERN, name):
        raise LiptellError("Give a --name made of letters, digits, `_` and `-`.")
    if name == INTAKE.name:
        raise LiptellError(f"The name '{name}' is kept for what the flow takes in. Give a --name.")
    folder = root / DATA / name
    # Beside the folder, not in it: after an edit in there, DVC would turn its links into copies.
    manifest = root / DATA / f"{name}.csv"
    # While this exists, the folder is an unfinished copy of this source.
    scratch = root / DATA / f".partial-{name}-{stamp(source.address)[:8]}"
    in_place = found.home.resolve() == folder.resolve()
    ready = found.manifest if in_place else None
    taken = (manifest.exists() and not ready) or (folder.exists() and not in_place)
    if name in read_params(root / PARAMS).datasets or (taken and not scratch.exists()):
        raise LiptellError(f"There is already a data set named '{name}'. Give another --name.")
    if not any(map(os.path.isfile, found.table["path"])):
        raise LiptellError(f"None of the videos that {source.address} lists is there.")

    clear_stale_lock(root)
    scratch.mkdir(parents=True, exist_ok=True)
    home = os.path.abspath(found.home)
    videos = [path and os.path.abspath(path) for path in found.table["path"]]
    places = [video and place_in_set(video, home) for video in videos]
    if not in_place:
        _copy_videos(source, dict(zip(places, videos, strict=True)), folder, scratch)
    # Videos that were already here are the user's originals, so the cache gets the one copy.
    dvc_add(root, folder, {} if in_place else LINKED)
    if ready:
        manifest = folder / os.path.relpath(ready, found.home)
    else:
        paths = [place and f"{name}/{place}" for place in places]
        write_manifest(found.table.assign(path=paths), manifest)
        dvc_add(root, manifest, {})
    listed = Path(os.path.relpath(manifest, root))
    _list_in_params(root / PARAMS, name, listed, use)
    shutil.rmtree(scratch)
    return name, listed


def place_in_set(video: str, home: str) -> str:
    """Where a video goes in its set's folder. Both are normalised, so it never leads out of it."""
    place = video.removeprefix(os.path.join(home, ""))
    if place == video:
        folder, name = os.path.split(video)
        place = f"elsewhere/{stamp(folder)[:8]}/{name}"
    return place.replace("\\", "%5C")  # in a manifest, a backslash separates folders


def _copy_videos(source: Source, videos: dict[str, str], folder: Path, scratch: Path) -> None:
    def copy(place: str) -> None:
        video, target = Path(videos[place]), folder / place
        # Validation names the missing ones.
        if os.path.isfile(video) and not _is_current(target, video):
            draft = scratch / stamp(place)
            source.fetch(video, draft)
            target.parent.mkdir(parents=True, exist_ok=True)
            draft.replace(target)

    with ThreadPool(COPIERS) as pool:
        for _ in track(pool.imap_unordered(copy, videos), "Copying", len(videos)):
            pass


def _is_current(copy: Path, video: Path) -> bool:
    if not copy.is_file():
        return False
    ours, theirs = copy.stat(), video.stat()
    return ours.st_size == theirs.st_size and ours.st_mtime > theirs.st_mtime


def dvc_add(root: Path, path: Path, config: dict[str, dict[str, str]]) -> None:
    """Through DVC's Python API, which alone takes settings for one call."""
    try:
        with Repo(str(root), config=config, _wait_for_lock=True) as repo:
            repo.scm_context.quiet = True
            repo.add(str(path))
    except DvcException as error:
        raise LiptellError(
            f"DVC could not add {path}: {error}\nOnce that is put right, run this command again."
        ) from None


def write_manifest(table: pd.DataFrame, file: Path) -> None:
    always = [*REQUIRED, "speaker"]  # an empty `speaker` column is there to be filled in
    filled = [c for c in table if c not in (*always, ORIGIN) and (table[c] != "").any()]
    with atomic(file) as draft:
        table[always + filled].to_csv(draft, index=False)


def _list_in_params(file: Path, name: str, manifest: Path, use: Use) -> None:
    yaml = YAML()  # round trip: the user's comments and layout stay
    yaml.width = 4096
    params = yaml.load(file)
    params["datasets"][name] = {"manifest": manifest.as_posix(), "use": use}
    with atomic(file) as draft:
        yaml.dump(params, draft)
