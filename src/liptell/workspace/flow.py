"""Running the workspace's retraining flow here and now."""

import os
import runpy
from contextlib import chdir
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from liptell.core.errors import LiptellError
from liptell.core.layout import STATE


def run_flow(root: Path) -> Any:
    """What the flow returns. Without `PREFECT_API_URL`, a loopback server runs meanwhile."""
    os.environ.setdefault("PREFECT_HOME", str(root / STATE / "prefect"))
    os.environ.setdefault("PREFECT_SERVER_EPHEMERAL_ENABLED", "true")
    os.environ.setdefault("PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS", "120")
    os.environ.setdefault("PREFECT_SERVER_UI_ENABLED", "false")
    os.environ.setdefault("PREFECT_LOGGING_LEVEL", "CRITICAL")  # the stages speak for themselves
    try:
        with FileLock(root / STATE / "run.lock", timeout=0), chdir(root):
            state = runpy.run_path("flows/retrain.py")["retrain"](return_state=True)
            return state.result()
    except Timeout:
        raise LiptellError("Another `liptell run` is under way in this workspace.") from None
