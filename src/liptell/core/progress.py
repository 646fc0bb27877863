"""Progress bars and notes. They go to standard error, so standard output stays machine-readable."""

import time
from collections.abc import Iterable, Iterator
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

LOG_EVERY_SECONDS = 30

console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)


def track[T](items: Iterable[T], title: str, total: int, done: int = 0) -> Iterator[T]:
    """Yield `items` under a bar with the time left; in a log, under an occasional line."""
    bar = Progress(
        "{task.description}",
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
        console=console,
        transient=True,
        disable=not console.is_terminal,
        redirect_stdout=False,
        speed_estimate_period=300,
    )
    task = bar.add_task(title, total=total, completed=done)
    logged = time.monotonic()
    with bar:
        for count, item in enumerate(items, done + 1):
            yield item
            bar.advance(task)
            if bar.disable and time.monotonic() - logged > LOG_EVERY_SECONDS:
                left = timedelta(seconds=bar.tasks[0].time_remaining or 0)
                console.print(f"{title}: {count}/{total}, {left} left")
                logged = time.monotonic()
