"""Checks of the places where things are kept. They write nothing. Each imports what it needs."""

import os
from pathlib import Path

from liptell.core.errors import LiptellError
from liptell.core.layout import EVALUATION, PARAMS, STATE
from liptell.core.settings import read_params
from liptell.doctor.finding import Finding
from liptell.workspace.addresses import MLFLOW


def remote(root: Path) -> Finding:
    from liptell.workspace.pipeline import open_repo
    from liptell.workspace.remote import has_remote, unpushed

    if not has_remote(root):
        fix = "`dvc remote add --default NAME s3://BUCKET/PATH` gives them a second place."
        return Finding("off", "Data and outputs are only on this machine.", fix)
    with open_repo(root) as repo:
        place = repo.cloud.get_remote()
        url = repo.config["remote"][place.name]["url"]
    if url.startswith("s3://") and not place.fs.exists(bucket := url.split("/")[2]):
        raise LiptellError(f"There is no bucket '{bucket}' that these credentials can see.")
    if waiting := [str(version.version) for version in unpushed(root)]:
        said = f"{url} lacks version {', '.join(waiting)}."
        return Finding("warning", said, "`liptell run` pushes it, in the workspace that made it.")
    return Finding("ok", url)


def registry(root: Path) -> Finding:
    from liptell.registry.versions import Registry

    address, versions = os.environ.get(MLFLOW) or f"{STATE}/mlflow.db", Registry()
    if not (champion := versions.champion()):
        said = f"{address} has {len(versions.versions())} versions, and no champion."
        return Finding("warning", said, "`liptell run` trains one; see `liptell models list`.")
    with versions.report(champion, EVALUATION.name):  # so its files can be had
        return Finding("ok", f"{address}; version {champion.version} is the champion.")


def artifacts(_: Path) -> Finding:
    from liptell.registry.tracking import ARTIFACT_ROOT

    if address := os.environ.get(ARTIFACT_ROOT):
        return _writable(address)
    return Finding(
        "off", f"MLflow keeps its files in its own place, as {ARTIFACT_ROOT} is not set."
    )


def bentos(root: Path) -> Finding:
    address = read_params(root / PARAMS).rollout.export
    return _writable(address) if address else Finding("off", "They are not exported.")


def inbox(_: Path) -> Finding:
    from liptell.workspace.intake import INBOX

    if not (address := os.environ.get(INBOX)):
        return Finding("off", f"{INBOX} is not set, so only feedback is taken in.")
    if address.startswith("s3://"):
        _list_bucket(address)
    else:
        os.listdir(os.path.expanduser(address))
    return Finding("ok", address)


def log(_: Path) -> Finding:
    from liptell.monitoring.log import PredictionLog
    from liptell.monitoring.records import Prediction

    _writable((predictions := PredictionLog()).address)
    last = predictions.read(Prediction, last=1)
    when = f"its last prediction is of {last[0].at:%F %H:%M} UTC" if last else "it is empty"
    return Finding("ok", f"{predictions.address}; {when}.")


def _writable(address: str) -> Finding:
    """Of a bucket, only that it can be listed."""
    if address.startswith("s3://"):
        _list_bucket(address)
    else:
        path = Path(address.removeprefix("file://")).absolute()
        nearest = next(folder for folder in (path, *path.parents) if folder.exists())
        if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
            raise LiptellError(f"{nearest} is not a folder that can be written to.")
    return Finding("ok", address)


def _list_bucket(address: str) -> None:
    from s3fs import S3FileSystem

    bucket, _, prefix = address.removeprefix("s3://").partition("/")
    try:
        S3FileSystem().call_s3("list_objects_v2", Bucket=bucket, Prefix=prefix, MaxKeys=1)
    except OSError as error:
        raise LiptellError(f"{address} cannot be listed: {error}") from None
