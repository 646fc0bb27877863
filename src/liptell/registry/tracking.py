"""The MLflow store, and runs in it."""

import logging
import os
import sqlite3
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities import Metric, Param

from liptell.core.layout import STATE, workspace_root

EXPERIMENT = "liptell"
ARTIFACT_ROOT = "MLFLOW_DEFAULT_ARTIFACT_ROOT"
"""The environment variable that sends the files of the workspace's own store to S3."""
PATH_COLUMNS = (
    ("runs", "artifact_uri"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)


def connect() -> MlflowClient:
    """The server in `MLFLOW_TRACKING_URI`, or else the SQLite file in this workspace."""
    logging.getLogger("mlflow").setLevel(logging.WARNING)
    logging.getLogger("mlflow.store.db.utils").setLevel(logging.CRITICAL)  # it raises them too
    os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
    if uri := os.environ.get("MLFLOW_TRACKING_URI"):
        return MlflowClient(uri)
    state = workspace_root() / STATE
    state.mkdir(exist_ok=True)
    uri = f"sqlite:///{state / 'mlflow.db'}"
    with FileLock(state / "mlflow.lock"):  # the first to connect creates the tables
        if not (state / "mlflow.db").exists():
            _create(state)
        client = MlflowClient(uri, uri)
        _follow_a_move(state)
    return client


def _create(state: Path) -> None:
    """Under another name: MLflow cannot open a store whose creation was cut short."""
    for leftover in state.glob("mlflow.new*"):
        leftover.unlink()
    uri = f"sqlite:///{state / 'mlflow.new'}"
    MlflowClient(uri, uri).search_experiments()
    (state / "mlflow.new").replace(state / "mlflow.db")


def _follow_a_move(state: Path) -> None:
    """MLflow records absolute paths and has no call to change them, but workspaces get moved."""
    here = (state / "mlflow").as_uri()
    with _database(state) as database:
        local = f"select artifact_uri from runs where artifact_uri like 'file:%/{STATE}/mlflow/%'"
        for (uri,) in database.execute(f"{local} limit 1").fetchall():
            if (old := uri.rsplit("/", 2)[0]) != here:  # less /RUN/artifacts
                for table, column in PATH_COLUMNS:
                    update = f"update {table} set {column} = replace({column}, ?, ?)"
                    database.execute(update, (old, here))


@contextmanager
def _database(state: Path) -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(state / "mlflow.db", timeout=30)) as database, database:
        yield database


class Run:
    def __init__(self, client: MlflowClient, run_id: str) -> None:
        self.client, self.id = client, run_id

    def log_params(self, params: Mapping[str, Any]) -> None:
        self.client.log_batch(
            self.id, params=[Param(k, str(v)) for k, v in flatten(params).items()]
        )

    def log_metrics(self, metrics: Mapping[str, Any], step: int = 0) -> None:
        """Log the numbers among `metrics`."""
        now = int(time.time() * 1000)
        numbers = {k: v for k, v in flatten(metrics).items() if isinstance(v, int | float)}
        self.client.log_batch(self.id, [Metric(k, float(v), now, step) for k, v in numbers.items()])


@contextmanager
def tracked_run(client: MlflowClient, name: str, memo: Path | None = None) -> Iterator[Run]:
    """A new run. With `memo`, a file for its id, an interrupted run is taken up again."""
    experiment = _experiment(client)
    earlier = (
        memo
        and memo.exists()
        and client.search_runs([experiment], f"run_id = '{memo.read_text()}'")
    )
    run_id = (earlier[0] if earlier else client.create_run(experiment, run_name=name)).info.run_id
    if memo:
        memo.write_text(run_id)
    status = "FAILED"
    try:
        yield Run(client, run_id)
        status = "FINISHED"
    finally:
        client.set_terminated(run_id, status)


def flatten(tree: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in tree.items():
        flat |= (
            flatten(value, f"{prefix}{key}.")
            if isinstance(value, Mapping)
            else {prefix + key: value}
        )
    return flat


def _experiment(client: MlflowClient) -> str:
    experiment = client.get_experiment_by_name(EXPERIMENT)
    if experiment and os.environ.get("MLFLOW_TRACKING_URI"):
        return str(experiment.experiment_id)
    # A server chooses where its files go. Left to itself, a local store would use ./mlruns.
    if client.tracking_uri.startswith(("http", "databricks")):
        return client.create_experiment(EXPERIMENT)
    state = workspace_root() / STATE
    files = os.environ.get(ARTIFACT_ROOT) or (state / "mlflow").as_uri()
    if not experiment:
        return client.create_experiment(EXPERIMENT, files)
    if experiment.artifact_location != files:  # for new runs; earlier ones keep their places
        with _database(state) as database:
            update = "update experiments set artifact_location = ? where name = ?"
            database.execute(update, (files, EXPERIMENT))
    return str(experiment.experiment_id)
