"""A process that does jobs one at a time, and is replaced when a job kills it.

It is started as a program of its own. `multiprocessing` would import the caller's script again in
it, so that every script that scores a video would need a `__main__` guard.
"""

import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import cast

from liptell.core.errors import LiptellError, MediaError
from liptell.core.startup import tune_process
from liptell.core.work import Progress, Work, interrupted_by, report
from liptell.media import watchdog

STALL_SECONDS = 60
"""A decoder that reads nothing for this long has hung."""


class Worker:
    """The parent's end. The process starts with the first job."""

    def __init__(self) -> None:
        self._running: tuple[subprocess.Popen[bytes], socket.socket] | None = None
        self._tried = self._closed = False
        self._lock = threading.Lock()

    def run[T](self, job: Callable[[], T], threads: int) -> T:
        """What `job` returns or raises. It must be importable, so not defined in a script."""
        process, channel = self.start()
        try:
            with interrupted_by(process.kill), channel.makefile("rb") as messages:
                _send(channel, (job, threads))
                while isinstance(outcome := pickle.load(messages), Progress):
                    report(outcome.share)
        except ConnectionError, EOFError, pickle.UnpicklingError:
            if process.wait() == -signal.SIGALRM:
                raise MediaError("timeout", "the decoder hung on this file") from None
            raise MediaError("crashed", "the decoder crashed on this file") from None
        except BaseException:
            _end(process)  # or the next job would get this one's answer
            raise
        self._tried = True
        if isinstance(outcome, Exception):
            raise outcome
        return cast("T", outcome)

    @property
    def ready(self) -> bool:
        """Whether a job would not have to wait for a process to start."""
        return self._tried and self._alive

    @property
    def _alive(self) -> bool:
        return self._running is not None and self._running[0].poll() is None

    def replace_if_dead(self) -> None:
        if self._running and not self._closed:
            with suppress(OSError):  # short of memory, say; the next job tries again
                self.start()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._stop()

    def start(self) -> tuple[subprocess.Popen[bytes], socket.socket]:
        with self._lock:
            if self._closed:
                raise ValueError("the pool is closed")
            if not (self._running and self._alive):
                self._stop()
                self._tried = False
                ours, theirs = socket.socketpair()
                ours.setblocking(True)  # whatever timeout the caller has made the default
                with theirs:
                    arguments = theirs.fileno(), STALL_SECONDS
                    variables = {
                        "PYTHONPATH": os.pathsep.join(map(str, sys.path)),
                        "OPENBLAS_NUM_THREADS": "1",  # or each worker would start one a core
                    }
                    process = subprocess.Popen(
                        [sys.executable, "-P", "-m", __name__, *map(str, arguments)],
                        stdin=subprocess.DEVNULL,
                        pass_fds=[theirs.fileno()],
                        env=os.environ | variables,
                    )
                self._running = process, ours
            return self._running

    def _stop(self) -> None:
        if self._running:
            _end(self._running[0])
            self._running[1].close()


def _end(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    process.wait()


def _send(channel: socket.socket, value: object) -> None:
    with channel.makefile("wb") as stream:
        pickler = pickle.Pickler(stream, pickle.HIGHEST_PROTOCOL)
        pickler.fast = True  # otherwise both ends hold on to every piece of a `Spool`
        pickler.dump(value)


def _serve(channel: socket.socket, stall_seconds: float) -> None:
    for polite in (signal.SIGINT, signal.SIGTERM):  # the parent may want to finish its work
        signal.signal(polite, signal.SIG_IGN)
    import cv2
    import torch  # here, so that the parent need not

    watchdog.arm(stall_seconds)
    channel.setblocking(True)
    with suppress(ConnectionError, EOFError), channel.makefile("rb") as jobs:  # the parent has gone
        while True:
            job, threads = pickle.load(jobs)
            torch.set_num_threads(threads)
            cv2.setNumThreads(threads)
            work = Work(lambda share: _send(channel, Progress(share)))
            _send(channel, _outcome(partial(work.run, job)))


def _outcome(job: Callable[[], object]) -> object:
    try:
        return job()
    except (LiptellError, OSError) as error:  # such as a full disk, which is no one file's fault
        return error
    except Exception as error:
        return MediaError("crashed", f"reading it failed: {error!r}")


if __name__ == "__main__":
    tune_process()
    _serve(socket.socket(fileno=int(sys.argv[1])), float(sys.argv[2]))
