"""What a Prefect server must have, and must not, before the workspace's flows are deployed to it.

Prefect is imported late, since that is when it reads its variables.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from liptell.core.errors import LiptellError
from liptell.workspace.addresses import PREFECT, without_secrets

POOL = "PREFECT_DEFAULT_WORK_POOL_NAME"
FOLDER_STEP = "prefect.deployments.steps.set_working_directory"


def deployment_names(root: Path) -> list[str]:
    """Each as FLOW/NAME."""
    entries = YAML(typ="safe").load(root / "prefect.yaml")["deployments"]
    return [f"{entry['entrypoint'].rpartition(':')[2]}/{entry['name']}" for entry in entries]


def require_own_names(root: Path) -> None:
    """Deploying would replace another workspace's flows, and end its retraining without a word."""
    from prefect.exceptions import ObjectNotFound

    for name in deployment_names(root):
        steps: list[dict[str, Any]] = []
        with _client() as client, suppress(ObjectNotFound):
            steps = client.read_deployment_by_name(name).pull_steps or []
        for folder in (step[FOLDER_STEP]["directory"] for step in steps if FOLDER_STEP in step):
            if folder != str(root.resolve()):
                raise LiptellError(
                    f"On that Prefect server, {name} belongs to the workspace at {folder}. Give "
                    f"this one other names in prefect.yaml and in {POOL} or, if it has only "
                    f"moved, run `prefect deployment delete {name}`."
                )


def make_pool(name: str) -> bool:
    """Returns whether its flows run as processes, and so on a worker here.

    Not with Prefect's command, which makes its server fetch a list from GitHub.
    """
    from prefect.client.schemas.actions import WorkPoolCreate
    from prefect.exceptions import ObjectNotFound
    from prefect.workers.process import ProcessWorker

    with _client() as client:
        with suppress(ObjectNotFound):
            return bool(client.read_work_pool(name).type == ProcessWorker.type)
        template = ProcessWorker.get_default_base_job_template()
        client.create_work_pool(
            WorkPoolCreate(name=name, type=ProcessWorker.type, base_job_template=template)
        )
    return True


@contextmanager
def _client() -> Iterator[Any]:
    from prefect import get_client

    try:
        with get_client(sync_client=True) as client:
            yield client
    except Exception as error:
        problem = f"Prefect at {os.environ[PREFECT]} cannot be used: {error}"
        raise LiptellError(without_secrets(problem)) from None
