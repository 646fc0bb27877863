"""Bytes that grow with a video's length, and so cannot be kept in memory."""

import os
import weakref
from tempfile import SpooledTemporaryFile
from typing import Any

import numpy as np
from numpy.typing import NDArray

MEMORY_BYTES = 16 * 2**20
PIECE_BYTES = 2**14


class Spool:
    """Sliced like an array. Past `MEMORY_BYTES` it moves to a temporary file.

    The file has no name, so it goes with the process however that ends. It is read, not mapped:
    mapped pages would count as the process's memory.
    """

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(MEMORY_BYTES)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def __len__(self) -> int:
        return self._file.seek(0, os.SEEK_END)

    def append(self, piece: bytes) -> None:
        self._file.seek(0, os.SEEK_END)
        self._file.write(piece)

    def __getitem__(self, part: slice) -> NDArray[np.uint8]:
        start, stop, _ = part.indices(len(self))
        self._file.seek(start)
        return np.frombuffer(self._file.read(stop - start), np.uint8)

    def __array__(self, dtype: object = None, copy: bool | None = None) -> NDArray[np.uint8]:
        return self[:]

    def __reduce__(self) -> tuple[Any, ...]:
        """As pieces to append, so that it streams from one process to another."""
        starts = range(0, len(self), PIECE_BYTES)
        return Spool, (), None, (self[i : i + PIECE_BYTES].tobytes() for i in starts)
