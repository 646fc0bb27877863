"""Running unattended, and finding out what is wrong."""

import json
from typing import Annotated

import typer

from liptell.cli.options import Json
from liptell.core.layout import workspace_root

app = typer.Typer()

Port = Annotated[int, typer.Option(min=1, max=65535, metavar="PORT")]
COLOURS = {"ok": "green", "off": "bright_black", "warning": "yellow", "error": "red"}


@app.command()
def up(
    prefect_port: Port = 4200,
    mlflow_port: Port = 5000,
    evidently_port: Port = 8000,
    service_port: Port = 3000,
) -> None:
    """Run Prefect with the schedules, MLflow, Evidently and the service, until Ctrl-C."""
    from liptell.core.progress import console
    from liptell.workspace.addresses import EVIDENTLY, MLFLOW, PREFECT, SERVICE
    from liptell.workspace.changes import unfinished
    from liptell.workspace.up import up

    if changed := unfinished(root := workspace_root()):
        console.print(f"Scheduled runs will fail until you commit {', '.join(changed)}.")
    ports = {PREFECT: prefect_port, MLFLOW: mlflow_port, EVIDENTLY: evidently_port}
    up(root, ports | {SERVICE: service_port})


@app.command()
def doctor(as_json: Json = False) -> None:
    """Say what is installed, reachable and wrong, and what to fix. Exits with 1 on an error."""
    from liptell.doctor.checkup import check_up

    findings = []
    for name, found in check_up():
        findings.append({"check": name, **found._asdict()})
        if not as_json:
            lines = [*found.detail.splitlines(), *([found.fix] if found.fix else [])]
            status = typer.style(f"{found.status:8}", COLOURS[found.status])
            typer.echo(f"{status} {name:10} " + f"\n{'':20}".join(lines))
    if as_json:
        print(json.dumps(findings))
    raise typer.Exit(int(any(each["status"] == "error" for each in findings)))
