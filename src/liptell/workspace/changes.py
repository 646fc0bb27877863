"""Telling a person's unfinished work from the rest, so that an unattended run leaves it alone.

A change is finished once it is committed, or once its author has run `liptell run` on it.
"""

from pathlib import Path

from liptell.core import layout
from liptell.core.errors import LiptellError
from liptell.core.files import digest, write_json
from liptell.core.schema import Record
from liptell.registry.recipe import git_paths, untracked

SEEN = layout.STATE / "seen.json"
LOCK = "dvc.lock"
INTAKE_FILES = (f"{layout.INTAKE}.dvc", f"{layout.INTAKE_MANIFEST}.dvc")
GENERATED = {LOCK, f"{layout.DATA}/.gitignore", *INTAKE_FILES}
"""What a run itself writes."""
NAMES_SHOWN = 10


class Seen(Record):
    """The workspace as the last run found it."""

    files: dict[str, str]
    """The digest of each uncommitted file."""
    data: dict[str, str]
    """The hash in each .dvc file."""


def last_seen(root: Path) -> Seen:
    file = root / SEEN
    return Seen.model_validate_json(file.read_bytes()) if file.exists() else Seen(files={}, data={})


def remember(root: Path, **fields: dict[str, str]) -> None:
    write_json(root / SEEN, last_seen(root).model_dump() | fields)


def uncommitted(root: Path) -> dict[str, str]:
    """By path, the digest of each file that differs from the commit; "" if it was deleted."""
    status = git_paths(root, "status", "--porcelain", "--no-renames", "--untracked-files=no")
    paths = {entry[3:] for entry in status} | set(untracked(root))
    return {path: digest(root / path) if (root / path).is_file() else "" for path in sorted(paths)}


def unfinished(root: Path) -> list[str]:
    seen = last_seen(root).files
    changed = uncommitted(root).items()
    return [
        path for path, content in changed if path not in GENERATED and seen.get(path) != content
    ]


def require_finished(paths: list[str]) -> None:
    if paths:
        names = ", ".join(paths[:NAMES_SHOWN]) + (" and more" if paths[NAMES_SHOWN:] else "")
        raise LiptellError(
            f"Someone has changed {names}, and an unattended run does not build on unfinished "
            "work. Commit it (data with `dvc commit`), undo it, or use it with `liptell run`."
        )
