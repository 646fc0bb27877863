"""Checks of the servers that the user has named or started. Each imports what it needs."""

from pathlib import Path
from typing import Any

from liptell.core.errors import LiptellError
from liptell.core.layout import PARAMS
from liptell.core.settings import read_params
from liptell.doctor.finding import Finding
from liptell.workspace.addresses import EVIDENTLY, PREFECT, SERVERS, SERVICE, addresses
from liptell.workspace.deployments import deployment_names

SECONDS = 10
START = "`liptell up` starts it."


def prefect(root: Path) -> Finding:
    from liptell.workspace.flow import prepare_prefect

    if not (address := addresses(root).get(PREFECT)):
        return Finding("off", "No server is named or up, so nothing runs on a schedule.", START)
    prepare_prefect(root)
    from prefect import get_client
    from prefect.exceptions import ObjectNotFound

    with get_client(sync_client=True) as client:
        if error := client.api_healthcheck():
            raise LiptellError(f"{address} does not answer: {error}")
        for name in deployment_names(root):
            try:
                deployment = client.read_deployment_by_name(name)
            except ObjectNotFound:
                fix = "Run `liptell up`, or `prefect deploy --all` for a pool of your own."
                return Finding("warning", f"{address} has no deployment {name}.", fix)
            if deployment.paused:
                return Finding("warning", f"{name} is paused.", "Resume it on Prefect's page.")
            if client.read_work_pool(pool := str(deployment.work_pool_name)).status != "READY":
                fix = f"Run `liptell up`, or `prefect worker start --pool {pool}`."
                return Finding("warning", f"No worker takes the runs of {name}.", fix)
    return Finding("ok", f"{address}; the flows are deployed, and have a worker.")


def evidently(root: Path) -> Finding:
    if not (address := addresses(root).get(EVIDENTLY)):
        return Finding("off", "No server is named or up. Drift checks work without one.", START)
    return Finding(
        "ok", f"{address}; version {_get(address, SERVERS[EVIDENTLY].health)['version']}."
    )


def service(root: Path) -> Finding:
    from liptell.registry.versions import Registry
    from liptell.serving.access import credentials

    deployed = read_params(root / PARAMS).rollout.url
    if not (address := str(deployed or addresses(root).get(SERVICE, ""))):
        return Finding("off", "None is named or up.", START)
    if not (champion := Registry().champion()):
        return Finding("off", "There is no champion to serve.")
    served = _get(address, "/model", credentials())["model"]["version"]
    if served != champion.version:
        said = f"{address} serves version {served}, and the champion is {champion.version}."
        return Finding("warning", said, "Run `liptell deploy`." if deployed else "Read its log.")
    return Finding("ok", f"{address} serves the champion.")


def dask(_: Path) -> Finding:
    from liptell.media.cluster import ADDRESS, cluster_address

    if not (address := cluster_address()):
        return Finding("off", f"{ADDRESS} is not set, so videos are read on this machine.")
    from distributed import Client

    client: Any = Client(address, timeout=SECONDS, set_as_default=False)
    with client:
        threads = client.nthreads()
    if not threads:
        return Finding("warning", f"{address} has no worker.", f"Run `dask worker {address}`.")
    return Finding("ok", f"{address}; {len(threads)} workers, {sum(threads.values())} threads.")


def webhook(_: Path) -> Finding:
    from liptell.workspace.webhook import WEBHOOK, webhook_url

    if not webhook_url():
        return Finding("off", f"{WEBHOOK} is not set, so a run's outcome is only in Prefect.")
    return Finding("ok", "It is set. It was not called, since that would send a message.")


def _get(address: str, path: str, headers: dict[str, str] | None = None) -> Any:
    import httpx

    try:
        answer = httpx.get(address.rstrip("/") + path, headers=headers, timeout=SECONDS)
    except httpx.TransportError as error:
        raise LiptellError(f"{address} does not answer: {error}") from None
    if not answer.is_success:
        raise LiptellError(f"{address} answers {answer.status_code}.")
    return answer.json()
