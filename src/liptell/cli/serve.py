"""Serving a model: here, or packed as a Bento and deployed."""

import os
import socket
import sys
from pathlib import Path
from typing import Annotated

import typer

import liptell
from liptell.cli.options import Model
from liptell.core.errors import LiptellError
from liptell.core.layout import find_workspace, state_folder, workspace_root

app = typer.Typer()


@app.command()
def serve(
    model: Annotated[
        str | None,
        typer.Option(metavar="REF", help="By default, champion. An alias is followed as it moves."),
    ] = None,
    host: Annotated[
        str, typer.Option(help="Any but loopback needs LIPTELL_API_TOKEN.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535)] = 3000,
    gpu: Annotated[bool, typer.Option("--gpu", help="Refuse to start without one.")] = False,
    shadow: Annotated[
        str | None, typer.Option(metavar="REF", help="A challenger that also judges some uploads.")
    ] = None,
) -> None:
    """Serve a model with BentoML: the HTTP API and the review page."""
    from liptell.bundle import names_a_folder
    from liptell.monitoring.log import PredictionLog
    from liptell.serving.access import check_start
    from liptell.serving.settings import PREFIX, read_settings
    from liptell.workspace.create import template_root

    given = {"model": model, "gpu": gpu, "shadow": shadow}
    settings = read_settings(**{name: value for name, value in given.items() if value})
    check_start(settings, host)
    host = "127.0.0.1" if host == "localhost" else host
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        socket.create_server((host, port), family=family).close()
    except OSError as error:
        raise LiptellError(f"Cannot serve on {host}, port {port}: {error.strerror}") from None

    # The service runs in a folder of its own, so it is given no relative path.
    variables = {"gpu": str(settings.gpu), "state": str(state_folder().absolute())}
    variables["log"] = PredictionLog().address
    for name, ref in (("model", settings.model), ("shadow", settings.shadow)):
        if ref:
            liptell.load(ref)  # BentoML would restart a worker that cannot, for ever
            variables[name] = str(Path(ref).absolute()) if names_a_folder(ref) else ref
    os.environ |= {f"{PREFIX}{name.upper()}": value for name, value in variables.items()}
    service = (find_workspace() or template_root()) / "bentos" / "detector"
    arguments = ["serve", "--working-dir", str(service), "--host", host, "--port", str(port)]
    os.execv(sys.executable, [sys.executable, "-m", "bentoml", *arguments])


@app.command()
def build(
    model: Model = "champion",
    gpu: Annotated[bool, typer.Option("--gpu/--cpu", help="The variant to build.")] = False,
    export: Annotated[
        str | None, typer.Option(metavar="DIR", help="Also write it to this folder, or s3://.")
    ] = None,
) -> None:
    """Pack a model and the service as a Bento, try it, and print its tag."""
    from liptell.workspace.bento import make_bento

    print(make_bento(model, gpu, export))


@app.command()
def deploy() -> None:
    """Deploy the champion with the command in params.yaml, as after a rollback by hand."""
    from liptell.registry.versions import CHAMPION, Registry
    from liptell.workspace.rollout import put_in_service

    root, version = workspace_root(), Registry().number(CHAMPION)
    put_in_service(root, version)
    print(f"Version {version} is deployed.")
