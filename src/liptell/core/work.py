"""Work that another thread can watch and stop.

Long loops go through `steps`, or call `report`. Outside a `Work` these do nothing.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

_current: ContextVar[Work] = ContextVar("work")


class Stopped(BaseException):
    """Raised in work that was told to stop. Like KeyboardInterrupt, it is no one's fault."""


class Progress(NamedTuple):
    """A report on its way from another process."""

    share: float


class Work:
    def __init__(self, watcher: Callable[[float], None] | None = None) -> None:
        """`watcher` is told each time that another hundredth is done."""
        self.done = 0.0
        self.part = 0.0, 1.0
        """Where the step that is under way starts, and how much of the whole it is."""
        self._watcher = watcher
        self._stopped = False
        self._interrupt: Callable[[], None] | None = None
        self._lock = threading.Lock()

    def run[T](self, function: Callable[[], T]) -> T:
        token = _current.set(self)
        try:
            self.reach(0)
            return function()
        finally:
            _current.reset(token)

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
            if self._interrupt:
                self._interrupt()

    def reach(self, share: float) -> None:
        if self._stopped:
            raise Stopped
        start, size = self.part
        if (done := int(100 * (start + size * min(share, 1))) / 100) > self.done:
            self.done = done
            if self._watcher:
                self._watcher(done)

    def on_stop(self, interrupt: Callable[[], None] | None) -> None:
        with self._lock:
            self._interrupt = interrupt


def report(share: float) -> None:
    """Say how much of the current step is done. This is where stopped work ends."""
    if work := _current.get(None):
        work.reach(share)


def steps[T](items: Sequence[T]) -> Iterator[T]:
    """Yield `items`, each as an equal part of the current step."""
    work = _current.get(None) or Work()
    start, size = whole = work.part
    for i, item in enumerate(items):
        work.part = start + size * i / len(items), size / len(items)
        work.reach(0)
        yield item
    work.part = whole


@contextmanager
def interrupted_by(interrupt: Callable[[], None]) -> Iterator[None]:
    """For a wait that only `interrupt` can end early."""
    work = _current.get(None) or Work()
    work.on_stop(interrupt)
    try:
        work.reach(0)
        yield
    finally:
        work.on_stop(None)
        work.reach(0)  # whatever the interruption made go wrong, this is its cause
