"""The stages in dvc.yaml: their order, which are out of date, and running DVC on them."""

import subprocess
import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any

from dvc.exceptions import DvcException
from dvc.repo import Repo, lock_repo

from liptell.core.errors import LiptellError, TransientError
from liptell.core.files import write_bytes
from liptell.core.layout import REFUSAL, STATE
from liptell.core.progress import console
from liptell.workspace.tether import tethered

PLAN = "plan"
"""The stage that always runs. Until it has, DVC cannot tell whose code has changed."""
LINES_KEPT = 12
CHATTER = (
    *("Running stage", "Generating lock file", "Updating lock file", "Use `dvc push`"),
    *("To track the changes", "\tgit add", "To enable auto staging", "\tdvc config core.autostage"),
)
"""What DVC says around every stage, in more lines than the stages' own."""

Log = Callable[[str], None] | None
"""What takes DVC's lines. Without one they go to standard error, progress bars and all."""


@contextmanager
def open_repo(root: Path) -> Iterator[Any]:
    try:
        # DVC names stages and outputs relative to the current folder.
        with chdir(root), Repo(_wait_for_lock=True) as repo, lock_repo(repo):
            yield repo
    except DvcException as error:
        raise LiptellError(f"DVC cannot read the workspace: {error}") from None


def stage_graph(root: Path) -> dict[str, list[str]]:
    """Each stage with those that it needs, which always come before it."""
    with open_repo(root) as repo:
        graph = repo.index.graph  # not in DVC's documented API; a test pins it
        needs = {stage.addressing: sorted(s.addressing for s in graph[stage]) for stage in graph}
    return {name: needs[name] for name in TopologicalSorter(needs).static_order()}


def stale_stages(root: Path) -> dict[str, list[str]]:
    """Once `PLAN` has run: the part of the graph that has changed, or follows what has."""
    graph, stale = stage_graph(root), {}
    with open_repo(root) as repo:
        stages = {stage.addressing: stage for stage in repo.index.stages}
        for name, needs in graph.items():
            if name != PLAN and (any(need in stale for need in needs) or stages[name].changed()):
                stale[name] = needs
    return stale


def require_up_to_date(root: Path, log: Log = None) -> None:
    """Or a version would be registered with parameters, data or code that did not make it."""
    reproduce(root, PLAN, log)
    if stale := stale_stages(root):
        raise LiptellError(
            f"What {next(iter(stale))} depends on changed during the run, so nothing was "
            "registered. Run again."
        )


def reproduce(root: Path, stage: str, log: Log = None) -> None:
    """A stage that refuses its input would do so again. Any other failure may be the machine's."""
    refusal, failure = root / REFUSAL, f"The stage {stage} failed, so nothing was registered."
    refusal.unlink(missing_ok=True)
    try:
        with _lock_file_kept(root):
            dvc(root, "repro", "--single-item", stage, failure=failure, log=log)
    except TransientError:
        if not refusal.exists():
            raise
        error = LiptellError(failure)
        error.add_note(refusal.read_text("utf-8"))
        raise error from None


@contextmanager
def _lock_file_kept(root: Path) -> Iterator[None]:
    """DVC rewrites dvc.lock in place, so a full disk would leave half of it."""
    lock, copy = root / "dvc.lock", root / STATE / "dvc.lock"
    if existed := lock.exists():
        write_bytes(copy, lock.read_bytes())
    try:
        yield
    except BaseException:
        if existed:
            copy.replace(lock)  # which needs no room
        raise


def dvc(root: Path, *arguments: str, failure: str, log: Log = None) -> None:
    """Run DVC. If it fails, the error says `failure`, and its notes hold the last logged lines."""
    command = [sys.executable, "-m", "dvc", "--wait-for-lock", *arguments]
    stderr = subprocess.STDOUT if log else None
    last: deque[str] = deque(maxlen=LINES_KEPT)
    with tethered(command, cwd=root, stdout=subprocess.PIPE, stderr=stderr) as process:
        for line in filter(None, map(str.rstrip, process.stdout or ())):
            if not line.startswith(CHATTER):
                (log or console.print)(line)
                last.append(line)
        if process.wait():
            error = TransientError(failure)
            error.add_note("\n".join(last))
            raise error
