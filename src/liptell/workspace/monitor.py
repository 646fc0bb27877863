"""A drift check in a workspace: its log against the references in its registry."""

from pathlib import Path

import pandas as pd
from filelock import FileLock
from mlflow.exceptions import MlflowException

from liptell.core.errors import LiptellError
from liptell.core.layout import PARAMS, REFERENCE, STATE
from liptell.core.settings import read_params
from liptell.monitoring.check import Check, check
from liptell.monitoring.dashboard import Dashboard
from liptell.monitoring.log import PredictionLog
from liptell.registry.versions import Registry


def check_drift(root: Path) -> Check:
    params = read_params(root / PARAMS)
    with FileLock(root / STATE / "monitor.lock"):  # or two would raise one window's alarm
        dashboard = Dashboard(root)
        dashboard.prune(params.monitor.keep_days)
        return check(PredictionLog(), _reference, dashboard, params)


def _reference(number: int) -> pd.DataFrame:
    registry = Registry()
    version = registry.get(number)
    try:
        with registry.report(version, REFERENCE.name) as file:
            return pd.read_parquet(file)
    except MlflowException as error:
        raise LiptellError(f"Version {number}'s drift reference cannot be had: {error}") from None
