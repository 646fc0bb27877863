"""Reading videos in worker processes, where a crash or a hang costs only the one file."""

import multiprocessing
import signal
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from pathlib import Path
from typing import Self

import torch
from pebble import ProcessExpired, ProcessPool

from liptell.clips.clip import Clip
from liptell.clips.spec import ClipSpec
from liptell.core.cores import cores
from liptell.core.errors import MediaError
from liptell.media.read import read_clip

MAX_GPU_WORKERS = 8
"""Each worker holds its own CUDA context, of about half a gigabyte."""
TIMEOUT_SECONDS = 120
TIMEOUT_SECONDS_PER_MEGABYTE = 20


class ReaderPool:
    def __init__(self, spec: ClipSpec, files: int | None = None) -> None:
        """A worker a core, but no more workers than `files`: fewer then share the cores."""
        self._spec = spec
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

    def read(self, path: Path) -> Clip | MediaError:
        return _outcome(self._submit(path))

    def read_all(self, paths: Iterable[Path]) -> Iterator[Clip | MediaError]:
        """The outcomes in order, reading only a little ahead of the consumer."""
        ahead: deque[Future[Clip]] = deque()
        for path in paths:
            ahead.append(self._submit(path))
            if len(ahead) > 8 * self._workers:
                yield _outcome(ahead.popleft())
        while ahead:
            yield _outcome(ahead.popleft())

    def _submit(self, path: Path) -> Future[Clip]:
        megabytes = path.stat().st_size / 1e6 if path.is_file() else 0
        timeout = TIMEOUT_SECONDS + TIMEOUT_SECONDS_PER_MEGABYTE * megabytes
        return self._pool.schedule(read_clip, [path.absolute(), self._spec], timeout=timeout)


def _prepare_worker(threads: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to handle
    torch.set_num_threads(threads)


def _outcome(future: Future[Clip]) -> Clip | MediaError:
    try:
        return future.result()
    except MediaError as error:
        return error
    except TimeoutError:
        return MediaError("timeout", "decoding took too long and was stopped")
    except ProcessExpired:
        return MediaError("crashed", "the decoder crashed on this file")
