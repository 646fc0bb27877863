"""Reading videos in worker processes, where a crash or a hang costs only the one file."""

import multiprocessing
import signal
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from typing import Self, TypeVar

import torch
from pebble import ProcessExpired, ProcessPool

from liptell.clips.clip import Clip
from liptell.clips.spec import ClipSpec
from liptell.core.cores import cores
from liptell.core.errors import MediaError
from liptell.media.read import read_clip

T = TypeVar("T")

MAX_GPU_WORKERS = 8
"""Each worker holds its own CUDA context, of about half a gigabyte."""
TIMEOUT_SECONDS = 120
TIMEOUT_SECONDS_PER_MEGABYTE = 20


class ReaderPool:
    def __init__(self, files: int | None = None) -> None:
        """A worker a core, but no more workers than `files`: fewer then share the cores."""
        self._workers = max(1, min(cores(), files or cores()))
        if torch.cuda.is_available():
            self._workers = min(self._workers, MAX_GPU_WORKERS)
        # Forking a process that has run torch is unsafe; a fork server imports it once for all.
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload([__name__])
        self._pool = ProcessPool(
            self._workers,
            initializer=_prepare_worker,
            initargs=[cores() // self._workers],
            context=context,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._pool.stop()
        self._pool.join()

    def read(self, path: Path, spec: ClipSpec) -> Clip | MediaError:
        return next(self.read_all([path], spec))

    def read_all(self, paths: Iterable[Path], spec: ClipSpec) -> Iterator[Clip | MediaError]:
        return self.run_all((path, partial(read_clip, path.absolute(), spec)) for path in paths)

    def run_all(self, jobs: Iterable[tuple[Path, Callable[[], T]]]) -> Iterator[T | MediaError]:
        """Do some work on each file, in order, keeping only a little ahead of the consumer."""
        ahead: deque[Future[T]] = deque()
        for path, work in jobs:
            megabytes = path.stat().st_size / 1e6 if path.is_file() else 0
            timeout = TIMEOUT_SECONDS + TIMEOUT_SECONDS_PER_MEGABYTE * megabytes
            ahead.append(self._pool.schedule(work, timeout=timeout))
            if len(ahead) > 8 * self._workers:
                yield _outcome(ahead.popleft())
        while ahead:
            yield _outcome(ahead.popleft())


def _prepare_worker(threads: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to handle
    torch.set_num_threads(threads)


def _outcome(future: Future[T]) -> T | MediaError:
    try:
        return future.result()
    except MediaError as error:
        return error
    except TimeoutError:
        return MediaError("timeout", "decoding took too long and was stopped")
    except ProcessExpired:
        return MediaError("crashed", "the decoder crashed on this file")
    except (ArithmeticError, LookupError, MemoryError, RuntimeError, ValueError) as error:
        return MediaError("unreadable", f"reading it failed: {error!r}")
