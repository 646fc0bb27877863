"""Running a workspace's servers together, on the loopback address."""

import os
import signal
import socket
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from liptell.core.errors import LiptellError
from liptell.core.files import write_json
from liptell.core.layout import DASHBOARD, STATE
from liptell.core.progress import console
from liptell.registry.tracking import connect
from liptell.registry.versions import Registry
from liptell.workspace.addresses import (
    EVIDENTLY,
    MLFLOW,
    PREFECT,
    SERVERS,
    SERVICE,
    UP,
    UP_LOCK,
    named,
    without_secrets,
)
from liptell.workspace.deployments import POOL, make_pool, require_own_names
from liptell.workspace.flow import ORIGINS, prepare_prefect
from liptell.workspace.processes import HOST, LOGS, Processes


def up(root: Path, ports: Mapping[str, int]) -> None:
    """Until a signal comes or a server stops. `ports` is by variable; a named server needs none."""
    try:
        turn = FileLock(root / UP_LOCK).acquire(timeout=0)
    except Timeout:
        raise LiptellError("`liptell up` is already running in this workspace.") from None
    with turn, suppress(KeyboardInterrupt), Processes(root) as processes:
        (root / UP).unlink(missing_ok=True)
        ports = {variable: port for variable, port in ports.items() if variable not in named()}
        _require_free(ports)
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's `&` turns it off
        try:
            _run(root, ports, processes)
        finally:
            console.print("Stopping.")


def _require_free(ports: Mapping[str, int]) -> None:
    with ExitStack() as held:  # all at once, so that a port given twice is found too
        for variable, port in ports.items():
            try:
                held.enter_context(socket.create_server((HOST, port)))
            except OSError as error:
                name = SERVERS[variable].name
                raise LiptellError(
                    f"{name} cannot have port {port}: {os.strerror(error.errno or 0)}. Give "
                    f"another --{name.lower()}-port or, to use a running server, set {variable}."
                ) from None


def _run(root: Path, ports: Mapping[str, int], processes: Processes) -> None:
    pages = {variable: f"http://{HOST}:{port}" for variable, port in ports.items()}
    ours = {v: page + "/api" * (v == PREFECT) for v, page in pages.items()}
    theirs = named()
    if PREFECT in ours:
        os.environ[PREFECT] = ours[PREFECT]
        os.environ.setdefault(ORIGINS, f"http://localhost:{ports[PREFECT]}")  # its own page
    os.environ.setdefault(POOL, "liptell")
    prepare_prefect(root)
    if PREFECT in theirs:
        require_own_names(root)

    def start(variable: str, *command: object, **env: str) -> None:
        if variable in ports:
            place = "--host", HOST, "--port", ports[variable]
            processes.start(SERVERS[variable].name, *command, *place, **env)

    def wait_for(variable: str) -> None:
        if variable in ports:
            processes.wait_for(SERVERS[variable].name, ours[variable] + SERVERS[variable].health)

    console.print(f"Starting. The logs are in {os.path.relpath(root / LOGS)}.")
    start(
        PREFECT,
        *("prefect", "server", "start"),
        # Held in memory, the lease of a run that was killed with the server would never expire.
        PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE="prefect.server.concurrency.lease_storage.filesystem",
        PREFECT_SERVER_UI_STATIC_DIRECTORY=str(root / STATE / "prefect" / "ui"),
        PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT="false",
    )
    # The next two only show the workspace's files, so its commands work the same without them.
    (board := root / DASHBOARD).mkdir(exist_ok=True)
    start(EVIDENTLY, "evidently", "ui", "--workspace", board)
    start(
        MLFLOW,
        *("mlflow", "server", "--workers", 1, "--backend-store-uri", connect().tracking_uri),
        *("--no-serve-artifacts", "--default-artifact-root", root / STATE / "mlflow"),
        MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false",
    )
    registry = Registry()
    if served := registry.champion():
        start(SERVICE, "liptell", "serve")
    wait_for(PREFECT)
    pool = os.environ[POOL]
    local = make_pool(pool)
    processes.run("Deploying", "prefect", "--no-prompt", "deploy", "--all")
    if local:
        processes.start("Worker", "prefect", "worker", "start", "--pool", pool)
    for variable in (MLFLOW, EVIDENTLY, SERVICE) if served else (MLFLOW, EVIDENTLY):
        wait_for(variable)

    write_json(root / UP, ours)
    notes = {variable: f"  (from {variable})" for variable in theirs}
    notes.setdefault(SERVICE, "" if served else "  (once there is a champion)")
    for variable, server in SERVERS.items():
        address = without_secrets((pages | theirs)[variable])
        print(f"{server.name:10} {address}{notes.get(variable, '')}")
    print(f"The flows run in the work pool '{pool}'. Ctrl-C stops everything.", flush=True)

    if SERVICE in ports and not served:
        processes.wait_until(registry.champion)
        start(SERVICE, "liptell", "serve")
        wait_for(SERVICE)
        print(f"The service is at {pages[SERVICE]}.", flush=True)
    processes.wait_until(lambda: False)
