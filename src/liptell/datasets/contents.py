"""Telling files apart by their bytes, while reading few of them."""

import hashlib
import os
import stat
from multiprocessing.pool import ThreadPool
from pathlib import Path

import pandas as pd

from liptell.core.files import digest

SAMPLE_BYTES = 4096
READERS = 8
MISSING = -1


def file_sizes(paths: pd.Series) -> pd.Series:
    """In bytes; `MISSING` for a path that is not a file."""
    return pd.Series(list(map(_size, paths.tolist())), paths.index, dtype=int)


def sample_marks(paths: pd.Series, sizes: pd.Series) -> pd.Series:
    """A hash of each file's size and middle. Copies share it, and other videos hardly ever do."""
    with ThreadPool(READERS) as pool:  # the time goes in waiting for the disk
        marks = pool.starmap(_mark, zip(paths.tolist(), sizes.tolist(), strict=True), 512)
    return pd.Series(marks, paths.index, dtype=str)


def copy_groups(paths: pd.Series, sizes: pd.Series) -> pd.Series:
    """For only the files that have an exact copy, a value that the copies share.

    Among a million videos nearly every size is taken twice, so a sample is compared before a
    whole file is read.
    """
    same_size = sizes.duplicated(keep=False) & (sizes > 0)
    marks = sample_marks(paths[same_size], sizes[same_size])
    suspects = paths[marks.index[marks.duplicated(keep=False)]]
    digests = suspects.map(lambda path: digest(Path(path)))
    return digests[digests.duplicated(keep=False)]


def _size(path: str) -> int:
    try:
        status = os.stat(path)
    except OSError, ValueError:
        return MISSING
    return status.st_size if stat.S_ISREG(status.st_mode) else MISSING


def _mark(path: str, size: int) -> str:
    file = os.open(path, os.O_RDONLY)  # `open` would take twice as long
    try:
        sample = os.pread(file, SAMPLE_BYTES, max(size - SAMPLE_BYTES, 0) // 2)
    finally:
        os.close(file)
    return hashlib.sha256(b"%d/%b" % (size, sample)).hexdigest()[:16]
