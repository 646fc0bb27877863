"""Reading videos on a Dask cluster, when `DASK_SCHEDULER_ADDRESS` names one.

A Dask worker hands each file to a reader process of its own. Left to Dask, a file that crashes a
decoder would take down several workers in turn, and one that hangs would hold a thread for ever.
"""

import os
import pickle
import socket
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from liptell.core.errors import LiptellError, MediaError, TransientError
from liptell.core.files import digest
from liptell.core.progress import console
from liptell.media.pool import ReaderPool

ADDRESS = "DASK_SCHEDULER_ADDRESS"
MEDIA_LIBRARIES = ("av", "facenet-pytorch", "opencv-python-headless")
"""Those that decide what a clip holds."""
AHEAD = 16
"""Jobs that wait, for each of the cluster's threads."""
RECOUNT_EVERY = 64


def cluster_address() -> str | None:
    return os.environ.get(ADDRESS) or None


def run_anywhere[T](jobs: Iterable[Callable[[], T]], pool: ReaderPool) -> Iterator[T | MediaError]:
    """As `pool.run_all`, but on the cluster if there is one."""
    return on_cluster(jobs, _unchanged, pool) if cluster_address() else pool.run_all(jobs)


def on_cluster[T, U](
    jobs: Iterable[Callable[[], T]], then: Callable[[T], U], pool: ReaderPool
) -> Iterator[U | MediaError]:
    """What `then` makes of each job's result, in order. It may be large, and is sent only once."""
    from distributed import Client, KilledWorker

    def outcome(job: Callable[[], T], future: Any) -> U | MediaError:
        try:
            host, result = future.result()
        except KilledWorker:
            return MediaError("crashed", "several of the cluster's workers died on this file")
        if _is_missing(result) and not _is_missing(pool.run(job)):
            raise LiptellError(
                f"The Dask worker on {host} cannot open a video that is here. Every worker needs "
                "the videos at the same paths as this machine."
            )
        return result  # type: ignore[no-any-return]

    address = cluster_address()
    try:
        client: Any = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise TransientError(f"No Dask scheduler answers at {ADDRESS}: {error}") from None
    ahead: deque[tuple[Callable[[], T], Any]] = deque()
    with client:
        with warnings.catch_warnings():  # scattered instead, it would be lost with its workers
            warnings.filterwarnings("ignore", "Sending large graph")
            finish = client.submit(pickle.loads, pickle.dumps(then), pure=False)
        try:
            for number, job in enumerate(jobs):
                if number % RECOUNT_EVERY == 0:  # workers come and go
                    threads = sum(client.nthreads().values())
                if number == 0:
                    console.print(f"Using the Dask cluster at {address}, with {threads} threads.")
                ahead.append((job, client.submit(_read, job, finish, _edition(), pure=False)))
                if len(ahead) > AHEAD * threads + RECOUNT_EVERY:
                    yield outcome(*ahead.popleft())
            while ahead:
                yield outcome(*ahead.popleft())
        except CancelledError:
            raise TransientError(f"The Dask scheduler at {address} has dropped the work.") from None


def _read[T, U](
    job: Callable[[], T], then: Callable[[T], U], edition: str
) -> tuple[str, U | MediaError]:
    host = socket.gethostname()
    if edition != _edition():
        raise LiptellError(
            f"The Dask worker on {host} has {_edition()}, but this machine has {edition}. "
            "Install the same on both, and start the worker again."
        )
    result = _readers().run(job, threads=1)
    return host, result if isinstance(result, MediaError) else then(result)


@cache
def _readers() -> ReaderPool:
    return ReaderPool()


@cache
def _edition() -> str:
    """Results are filed under this machine's code, so no other may make them."""
    code = digest(*sorted(Path(__file__).parents[1].rglob("*.py")))
    libraries = (f"{name} {version(name)}" for name in MEDIA_LIBRARIES)
    return ", ".join([f"liptell {code[:8]}", *libraries])


def _is_missing(result: object) -> bool:
    return isinstance(result, MediaError) and result.code in ("not_found", "inaccessible")


def _unchanged[T](result: T) -> T:
    return result
