"""Running the workspace's flows here and now, and the rules that its retraining keeps."""

import os
import runpy
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from liptell.core.errors import LiptellError, TransientError
from liptell.core.layout import STATE
from liptell.workspace.addresses import PREFECT, addresses
from liptell.workspace.temporary_server import start_temporary_server

ORIGINS = "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS"
"""By Prefect's default, any site that the user visits could have its worker run commands."""


def prepare_prefect(root: Path) -> None:
    """Before Prefect is imported, since that is when it reads its settings."""
    (root / STATE).mkdir(exist_ok=True)
    os.environ.setdefault("PREFECT_HOME", str(root / STATE / "prefect"))
    os.environ.setdefault(ORIGINS, "")
    if address := addresses(root).get(PREFECT):
        os.environ[PREFECT] = address


def run_flow(root: Path, name: str, **parameters: object) -> Any:
    """The flow's final state. If no Prefect server is named or up, one runs meanwhile."""
    prepare_prefect(root)
    os.environ.setdefault("PREFECT_LOGGING_LEVEL", "CRITICAL")  # the stages speak for themselves
    with chdir(root):
        if not os.environ.get(PREFECT):
            os.environ[PREFECT] = start_temporary_server()
        state = runpy.run_path(f"flows/{name}.py")[name](**parameters, return_state=True)
        state.result()  # raises what the flow raised
    return state


@contextmanager
def turn(root: Path) -> Iterator[bool]:
    """Whether no other retraining is under way. Prefect's limit does not see `liptell run`."""
    try:
        held = FileLock(root / STATE / "run.lock").acquire(timeout=0)
    except Timeout:
        yield False
    else:
        with held:
            yield True


def may_pass(error: object) -> bool:
    """Whether trying again could help. A refusal would only be repeated."""
    return isinstance(error, TransientError) or not isinstance(error, LiptellError)
