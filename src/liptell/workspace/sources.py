"""Where a data set comes from: this machine, or S3."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from liptell.core.errors import LiptellError, TransientError

S3 = "s3://"
LABEL_SUFFIXES = (".csv", ".csv.gz", ".json", ".parquet")


class Source(NamedTuple):
    path: Path
    """Its label files can be read here, and its videos listed with their sizes and times."""
    fetch: Callable[[Path, Path], None]
    """Copies the video that is listed at one path to another."""
    address: str
    """The same from any working folder."""


@contextmanager
def open_source(location: str) -> Iterator[Source]:
    if location.startswith(S3):
        with _in_s3(location.rstrip("/")) as source:
            yield source
    else:
        yield Source(Path(location).expanduser(), _copy, os.path.abspath(location))


def _copy(file: Path, to: Path) -> None:
    """A reflink where the file system has them. Never a hard link, which an edit would reach."""
    from dvc.fs import localfs

    localfs.get_file(str(file), str(to))


@contextmanager
def _in_s3(url: str) -> Iterator[Source]:
    """The objects as a local outline, so that no video is fetched before the labels are read."""
    from s3fs import S3FileSystem

    s3, key = S3FileSystem(skip_instance_cache=True), url.removeprefix(S3)
    with _reaching(url):
        found = s3.find(key.rpartition("/")[0] if s3.isfile(key) else key, detail=True)
    # A key is not a path: `a//b` and `a/b` differ, and `a/` or `a` may stand for a folder.
    objects = {
        os.path.normpath(name): entry
        for name, entry in found.items()
        if not name.endswith("/") and ".." not in name.split("/")
    }
    with tempfile.TemporaryDirectory() as scratch:

        def fetch(file: Path, to: Path) -> None:
            if not (entry := objects.get(os.path.relpath(file, scratch))):
                raise LiptellError(f"{url} lists {file}, which is not in S3.")
            with _reaching(url):
                s3.get_file(entry["name"], str(to))

        for folder in set(map(os.path.dirname, objects)):
            Path(scratch, folder).mkdir(parents=True, exist_ok=True)
        for name, entry in objects.items():
            if (file := Path(scratch, name)).is_dir():
                continue
            if entry["name"] == key or name.lower().endswith(LABEL_SUFFIXES):
                fetch(file, file)
            else:
                file.touch()
                os.truncate(file, entry["size"])  # sparse: it takes no room
                os.utime(file, (entry["LastModified"].timestamp(),) * 2)
        try:
            yield Source(Path(scratch, key), fetch, url)
        except LiptellError as error:
            raise type(error)(str(error).replace(f"{scratch}/", S3)) from None


@contextmanager
def _reaching(url: str) -> Iterator[None]:
    """s3fs turns each of the server's refusals into an `OSError` that names no bucket."""
    from botocore.exceptions import BotoCoreError

    try:
        yield
    except (BotoCoreError, OSError) as error:
        raise TransientError(f"Cannot copy from {url}: {error}") from None
