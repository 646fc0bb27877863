"""Reading videos in worker processes, where a crash or a hang costs only the one file.

Only the workers import torch, which takes seconds.
"""

import threading
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Self

from liptell.clips.clip import Clip
from liptell.clips.spec import ClipSpec
from liptell.core.cores import cores
from liptell.core.errors import MediaError
from liptell.media.worker import Worker

MAX_GPU_WORKERS = 8
"""Each worker holds its own CUDA context, of about half a gigabyte."""


class ReaderPool:
    """Workers start as they are needed, and end with the pool. Threads may share one."""

    def __init__(self, files: int | None = None) -> None:
        """A worker a core, but no more workers than `files`: fewer then share the cores."""
        self.size = min(cores(), files or cores())
        if self.size > MAX_GPU_WORKERS and _has_gpu():
            self.size = MAX_GPU_WORKERS
        workers = [Worker() for _ in range(self.size)]
        self._idle, self._vacancies = list(workers), threading.Semaphore(self.size)
        self._lock = threading.Lock()
        self._threads = ThreadPoolExecutor(self.size)
        self.close = weakref.finalize(self, _close, self._threads, workers)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def read(self, path: Path, spec: ClipSpec, threads: int | None = None) -> Clip | MediaError:
        return self.run(reading(path, spec), threads)

    def read_all(self, paths: Iterable[Path], spec: ClipSpec) -> Iterator[Clip | MediaError]:
        return self.run_all(reading(path, spec) for path in paths)

    def run[T](self, job: Callable[[], T], threads: int | None = None) -> T | MediaError:
        """By default the job has a worker's share of the cores."""
        outcome = self._attempt(job, threads)
        # A worker can be killed through no fault of its file. Twice is no accident.
        crashed = isinstance(outcome, MediaError) and outcome.code == "crashed"
        return self._attempt(job, threads) if crashed else outcome

    def _attempt[T](self, job: Callable[[], T], threads: int | None) -> T | MediaError:
        with self._vacancies:
            with self._lock:
                self._idle.sort(key=lambda worker: worker.ready)
                worker = self._idle.pop()
            try:
                return worker.run(job, threads or cores() // self.size)
            except MediaError as error:
                return error
            finally:
                with self._lock:
                    self._idle.append(worker)

    def start(self) -> None:
        """Start the workers now, so that they import torch while the caller is busy."""
        for worker in self._idle:
            worker.start()

    def replace_dead(self) -> None:
        """Start their processes now, so that no job has to wait for that."""
        with self._lock:
            for worker in self._idle:
                worker.replace_if_dead()

    def run_all[T](self, jobs: Iterable[Callable[[], T]]) -> Iterator[T | MediaError]:
        """The outcomes in order, keeping only a little ahead of the consumer."""
        ahead: deque[Future[T | MediaError]] = deque()
        for job in jobs:
            ahead.append(self._threads.submit(self.run, job))
            if len(ahead) > 4 * self.size:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()


def reading(path: Path, spec: ClipSpec) -> Callable[[], Clip]:
    """The job of reading one file."""
    return partial(_read, path.absolute(), spec)


def _close(threads: ThreadPoolExecutor, workers: list[Worker]) -> None:
    threads.shutdown(wait=False, cancel_futures=True)
    for worker in workers:
        worker.close()


def _has_gpu() -> bool:
    import torch

    return torch.cuda.is_available()


def _read(path: Path, spec: ClipSpec) -> Clip:
    from liptell.media.read import read_clip

    return read_clip(path, spec)
