"""Where the servers are: a team's, from the environment, or those of a running `liptell up`."""

import json
import os
import re
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from liptell.core.layout import STATE

PREFECT = "PREFECT_API_URL"
MLFLOW = "MLFLOW_TRACKING_URI"
EVIDENTLY = "EVIDENTLY_URL"
SERVICE = "LIPTELL_URL"


class Server(NamedTuple):
    name: str
    health: str
    """The path, under its address, that answers once it is ready."""


SERVERS = {
    PREFECT: Server("Prefect", "/health"),
    MLFLOW: Server("MLflow", "/health"),
    EVIDENTLY: Server("Evidently", "/api/version"),
    SERVICE: Server("Service", "/readyz"),
}
"""By the variable that names each."""

UP = STATE / "up.json"
UP_LOCK = STATE / "up.lock"
"""Held while `liptell up` runs, so an `UP` that was left behind misleads no one."""


def named() -> dict[str, str]:
    return {variable: os.environ[variable] for variable in SERVERS if os.environ.get(variable)}


def addresses(root: Path) -> dict[str, str]:
    try:
        if (root / UP).exists():
            with FileLock(root / UP_LOCK, timeout=0):
                pass
    except Timeout:
        return dict(json.loads((root / UP).read_bytes())) | named()
    return named()


def without_secrets(text: str) -> str:
    """Addresses in it lose their user, password and query."""
    return re.sub(r"(://\S+?)\?\S+", r"\1", re.sub(r"://\S*@", "://", text))
