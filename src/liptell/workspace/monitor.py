"""A drift check in a workspace: its log against the references in its registry."""

from pathlib import Path

import pandas as pd
from evidently.errors import EvidentlyError
from filelock import FileLock
from mlflow.exceptions import MlflowException
from requests import RequestException

from liptell.core.errors import LiptellError, TransientError
from liptell.core.layout import PARAMS, REFERENCE, STATE
from liptell.core.progress import console
from liptell.core.settings import read_params
from liptell.monitoring.check import Check, check
from liptell.monitoring.dashboard import Dashboard
from liptell.monitoring.log import PredictionLog
from liptell.registry.versions import Registry
from liptell.workspace.addresses import EVIDENTLY, addresses, without_secrets
from liptell.workspace.webhook import notify


def check_drift(root: Path) -> Check:
    params = read_params(root / PARAMS)
    with FileLock(root / STATE / "monitor.lock"):  # or two would raise one window's alarm
        try:
            dashboard = Dashboard(root, url := addresses(root).get(EVIDENTLY))
            dashboard.prune(params.monitor.keep_days)
            result = check(PredictionLog(), _reference, dashboard, params)
        except (EvidentlyError, RequestException) as error:
            problem = f"Evidently at {url} failed: {error}. See {EVIDENTLY} and EVIDENTLY_SECRET."
            raise TransientError(without_secrets(problem)) from None
    if result.outcome == "drift":
        text = "\n".join([f"liptell: {result.summary}", *(each.words for each in result.moved)])
        try:
            notify(text, outcome="Drift", version=result.version, run=None)
        except LiptellError as fault:  # the window is spent, so its event must still go out
            console.print(str(fault))
    return result


def _reference(number: int) -> pd.DataFrame:
    registry = Registry()
    version = registry.get(number)
    try:
        with registry.report(version, REFERENCE.name) as file:
            return pd.read_parquet(file)
    except MlflowException as error:
        raise LiptellError(f"Version {number}'s drift reference cannot be had: {error}") from None
