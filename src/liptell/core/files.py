"""Writes that are whole or absent, and digests of files."""

import errno
import hashlib
import json
import os
import shutil
import tempfile
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from liptell.core.errors import LiptellError

PARTIAL = ".partial-"
NO_ROOM = errno.ENOSPC, errno.EDQUOT, errno.EFBIG


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a path at which to make a file or folder; it becomes `path` if the block succeeds.

    It reaches the disk before it gets that name. Otherwise a power cut could leave the name alone.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(dir=path.parent, prefix=PARTIAL))
    try:
        yield scratch / path.name
        for file in filter(Path.is_file, scratch.rglob("*")):
            with file.open("rb") as written:
                os.fsync(written.fileno())
        (scratch / path.name).replace(path)
    except OSError as error:
        if error.errno in NO_ROOM:
            error.filename = str(path)  # a failed write names no file
        raise
    finally:
        shutil.rmtree(scratch)


def remove_partials(folder: Path) -> None:
    """Of what `atomic` was writing there when it was killed. Nobody else may be writing there."""
    for scratch in folder.glob(f"{PARTIAL}*"):
        shutil.rmtree(scratch)


@contextmanager
def full_disk_explained() -> Iterator[None]:
    """Each library wraps a failed write in an error of its own, but keeps the system's words."""
    try:
        yield
    except Exception as error:
        text = "".join(traceback.format_exception(error, limit=0))
        named = isinstance(error, OSError) and (error.filename2 or error.filename)  # a copy has two
        for words in (*map(os.strerror, NO_ROOM), "database or disk is full"):  # SQLite's
            if words in text:
                raise LiptellError(
                    f"There is no room to write {named or 'to the disk'} ({words}). Make some, "
                    "then run the same command again: it keeps the work that was finished."
                ) from None
        raise


def require_unused(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise LiptellError(f"{folder} already exists and is not an empty folder.")


def write_bytes(path: Path, content: bytes | memoryview) -> None:
    with atomic(path) as draft:
        draft.write_bytes(content)


def write_json(path: Path, value: object) -> None:
    write_bytes(path, (json.dumps(value, indent=2, allow_nan=False) + "\n").encode())


def digest(*paths: Path) -> str:
    """A SHA-256 of the files' contents, in order."""
    total = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            total.update(hashlib.file_digest(file, "sha256").digest())
    return total.hexdigest()


def md5(path: Path) -> str:
    """The hash by which DVC knows a file."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()
