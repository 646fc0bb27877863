"""Running every check, so that none can stop or hold up the others."""

import os
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from queue import Empty, SimpleQueue

from liptell.core.layout import find_workspace
from liptell.doctor import local, servers, stores
from liptell.doctor.finding import Finding
from liptell.workspace.addresses import without_secrets

PATIENCE_SECONDS = 60
IMPATIENT = {
    "AWS_MAX_ATTEMPTS": "1",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "10",
    "PREFECT_CLIENT_MAX_RETRIES": "0",
}
S3 = "For S3, check AWS_ENDPOINT_URL, the AWS credentials and that the bucket exists."

CHECKS: dict[str, tuple[Callable[[Path], Finding], str]] = {
    "extras": (local.extras, "Install liptell again."),
    "gpu": (local.gpu, "Install torch again, for this machine's driver."),
    "disk": (local.disk, "Check that the folder can be read."),
    "workspace": (local.workspace, "A workspace is a git repository, and needs git."),
    "params": (local.params, "Correct params.yaml."),
    "secrets": (local.secrets, "Correct .dvc/config."),
    "torchrun": (local.torchrun, "Correct `torchrun` in params.yaml."),
    "remote": (stores.remote, f"Check `dvc remote list`. {S3}"),
    "registry": (stores.registry, f"Check MLFLOW_TRACKING_URI and its credentials. {S3}"),
    "artifacts": (stores.artifacts, f"Check MLFLOW_DEFAULT_ARTIFACT_ROOT. {S3}"),
    "bentos": (stores.bentos, f"Check `rollout.export` in params.yaml. {S3}"),
    "inbox": (stores.inbox, f"Check LIPTELL_INBOX. {S3}"),
    "log": (stores.log, f"Check LIPTELL_LOG. {S3}"),
    "prefect": (servers.prefect, "Start it, or correct PREFECT_API_URL and its credentials."),
    "evidently": (servers.evidently, "Start it, or correct EVIDENTLY_URL."),
    "service": (servers.service, "Start it, or correct its address and LIPTELL_API_TOKEN."),
    "dask": (servers.dask, "Start the scheduler, or correct DASK_SCHEDULER_ADDRESS."),
    "webhook": (servers.webhook, "Correct LIPTELL_WEBHOOK_URL."),
}
"""Each with what to do if it raises an error."""
ANYWHERE = ("extras", "gpu", "disk", "log", "dask")
"""Those that need no workspace."""


def check_up() -> Iterator[tuple[str, Finding]]:
    os.environ |= IMPATIENT
    root = find_workspace()
    for name, (check, fix) in CHECKS.items():
        if root or name in ANYWHERE:
            found = _attempt(check, root or Path.cwd(), fix)
            yield name, found._replace(detail=without_secrets(found.detail))
        elif name == "workspace":
            yield name, Finding("off", "This folder is in none.", "`liptell init DIR` makes one.")


def _attempt(check: Callable[[Path], Finding], root: Path, fix: str) -> Finding:
    answer = SimpleQueue[Finding]()

    def run() -> None:
        try:
            answer.put(check(root))
        except ModuleNotFoundError as error:
            answer.put(Finding("warning", f"It needs {error.name}.", "See `extras`, above."))
        except Exception as error:
            answer.put(Finding("error", str(error) or type(error).__name__, fix))

    threading.Thread(target=run, daemon=True).start()
    try:
        return answer.get(timeout=PATIENCE_SECONDS)
    except Empty:
        return Finding("error", f"There was no answer in {PATIENCE_SECONDS} s.", fix)
