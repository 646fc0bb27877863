"""Ends a worker process whose decoder has stopped making progress.

A hung decoder may hold the GIL, so no Python code can be relied on to run. The kernel does the
work instead: by default, SIGALRM kills.
"""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

_patience = 0.0


def arm(seconds: float) -> None:
    """Only a process that may die for a file calls this. In any other, the rest does nothing."""
    global _patience
    _patience = seconds
    signal.signal(signal.SIGALRM, signal.SIG_DFL)


@contextmanager
def watching() -> Iterator[None]:
    """Within this, `feed` must be called often enough."""
    feed()
    try:
        yield
    finally:
        if _patience:
            signal.setitimer(signal.ITIMER_REAL, 0)


def feed() -> None:
    if _patience:
        signal.setitimer(signal.ITIMER_REAL, _patience)
