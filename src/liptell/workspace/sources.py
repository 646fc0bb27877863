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
    from botocore.exceptions import BotoCoreError
    from s3fs import S3FileSystem

    s3, key = S3FileSystem(skip_instance_cache=True), url.removeprefix(S3)
    with tempfile.TemporaryDirectory() as scratch:

        def fetch(file: Path, to: Path) -> None:
            if not file.is_relative_to(scratch):
                raise LiptellError(f"{url} lists {file}, which is not in S3.")
            s3.get_file(file.relative_to(scratch).as_posix(), str(to))

        try:
            prefix = key.rpartition("/")[0] if s3.isfile(key) else key
            for name, entry in s3.find(prefix, detail=True).items():
                if name.endswith("/") or ".." in name.split("/"):  # a folder, or no path at all
                    continue
                file = Path(scratch, name)
                file.parent.mkdir(parents=True, exist_ok=True)
                if name == key or name.lower().endswith(LABEL_SUFFIXES):
                    fetch(file, file)
                else:
                    file.touch()
                    os.truncate(file, entry["size"])  # sparse: it takes no room
                    os.utime(file, (entry["LastModified"].timestamp(),) * 2)
            yield Source(Path(scratch, key), fetch, url)
        except (BotoCoreError, PermissionError) as error:
            raise TransientError(f"Cannot copy from {url}: {error}") from None
        except LiptellError as error:
            raise type(error)(str(error).replace(f"{scratch}/", S3)) from None
