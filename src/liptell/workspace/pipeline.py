"""The stages in dvc.yaml: their order, and running DVC on them."""

import os
import subprocess
import sys
from contextlib import chdir
from graphlib import TopologicalSorter
from pathlib import Path

from dvc.exceptions import DvcException
from dvc.repo import Repo

from liptell.core.errors import LiptellError


def stage_graph(root: Path) -> dict[str, list[str]]:
    """Each stage with those that it needs, which always come before it."""
    try:
        with chdir(root), Repo() as repo:  # DVC names stages relative to the current folder
            graph = repo.index.graph  # not in DVC's documented API; a test pins it
            needs = {
                stage.addressing: sorted(s.addressing for s in graph[stage]) for stage in graph
            }
    except DvcException as error:
        raise LiptellError(f"DVC cannot read the pipeline: {error}") from None
    return {name: needs[name] for name in TopologicalSorter(needs).static_order()}


def dvc(root: Path, *arguments: str) -> bool:
    """Run DVC, letting it print to standard error, and return whether it succeeded."""
    # The stages call `liptell`, which must be this one even if its environment is not activated.
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    command = [sys.executable, "-m", "dvc", "--wait-for-lock", *arguments]
    return (
        subprocess.run(
            command, cwd=root, env=os.environ | {"PATH": path}, stdout=sys.stderr, check=False
        ).returncode
        == 0
    )
