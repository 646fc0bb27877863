"""Taking a version to production: its Bento, the deploy command, and the check that it serves."""

import os
import signal
import subprocess
import time
from collections.abc import Sequence
from contextlib import chdir
from pathlib import Path

import httpx

from liptell.core.errors import LiptellError
from liptell.core.layout import PARAMS
from liptell.core.settings import RolloutSettings, read_params
from liptell.registry import promotion
from liptell.registry.versions import CHAMPION, Registry
from liptell.serving.access import credentials, is_loopback
from liptell.workspace.bento import make_bento
from liptell.workspace.tether import path_with_liptell


def package(root: Path, version: int) -> str:
    """Build and try the version's Bento, export it if that is configured, and return its tag."""
    settings = read_params(root / PARAMS).rollout
    with chdir(root):
        return make_bento(str(version), settings.gpu, settings.export)


def deploy(root: Path, version: int) -> None:
    """Put the champion in service, if there is a command for that.

    If a new one fails, both the registry and the deployment go back to the one before. They go
    back no further: while the deployment itself is at fault, each run would undo a promotion.
    """
    if not (settings := read_params(root / PARAMS).rollout).command:
        promotion.note_deployed(version)
        return
    try:
        put_in_service(root, version)
    except DeploymentError as error:
        failed = Registry().get(version)
        record = failed.promotion
        if CHAMPION not in failed.aliases or not record or not record.previous or record.restored:
            raise
        previous = promotion.rollback().version
        try:
            _run(root, previous, settings)  # even if it answers: another replica may have changed
        except LiptellError as second:
            raise LiptellError(f"{error}\nGoing back failed too. {second}") from None
        promotion.note_deployed(previous)
        raise LiptellError(
            f"{error}\nVersion {previous} is the champion and serves again."
        ) from None


def put_in_service(root: Path, version: int) -> None:
    """Unless it is there already."""
    settings = read_params(root / PARAMS).rollout
    if not settings.command:
        raise LiptellError(f"{PARAMS} has no `rollout.command` to deploy with.")
    if _fault(settings, version):
        _run(root, version, settings)
    promotion.note_deployed(version)


class DeploymentError(LiptellError):
    """The command ran, so the deployment may have changed, and it is not serving the version."""


def _run(root: Path, version: int, settings: RolloutSettings) -> None:
    assert settings.command
    environment = os.environ | {
        "LIPTELL_BENTO": package(root, version),
        "LIPTELL_VERSION": str(version),
        "PATH": path_with_liptell(),
    }
    try:
        _call(settings.command, root, environment, settings.command_seconds)
    except (OSError, subprocess.SubprocessError) as error:
        raise DeploymentError(f"Deploying version {version} failed: {error}") from None
    deadline = time.monotonic() + settings.health_seconds
    while fault := _fault(settings, version):
        if time.monotonic() > deadline:
            raise DeploymentError(f"Version {version} was deployed, but {settings.url} {fault}.")
        time.sleep(1)


def _call(command: Sequence[str], root: Path, environment: dict[str, str], seconds: float) -> None:
    """Cut short, all that it started ends too. Otherwise that could land after a rollback."""
    with subprocess.Popen(
        command, cwd=root, env=environment, stdin=subprocess.DEVNULL, stdout=2, process_group=0
    ) as process:
        try:
            status = process.wait(seconds)
        except BaseException:
            os.killpg(process.pid, signal.SIGKILL)
            raise
    if status:
        raise subprocess.CalledProcessError(status, command)


def _fault(settings: RolloutSettings, version: int) -> str | None:
    """Why the service does not count as serving this version. It answers only once it is warm."""
    url, headers = httpx.URL(f"{str(settings.url).rstrip('/')}/model"), credentials()
    try:  # a proxy could not reach this machine's loopback, and would see the token
        answer = httpx.get(url, headers=headers, timeout=10, trust_env=not is_loopback(url.host))
        if not answer.is_success:
            return f"answers {answer.status_code}"
        served = answer.json()["model"]["version"]
    except httpx.HTTPError as error:
        return f"does not answer: {error}"
    except ValueError, LookupError, TypeError:
        return "is not a liptell service"
    return None if served == version else f"serves version {served}"
