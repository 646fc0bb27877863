"""Running unattended, and finding out what is wrong."""

from typing import Annotated

import typer

from liptell.core.layout import workspace_root

app = typer.Typer()

Port = Annotated[int, typer.Option(min=1, max=65535, metavar="PORT")]


@app.command()
def up(
    prefect_port: Port = 4200,
    mlflow_port: Port = 5000,
    evidently_port: Port = 8000,
    service_port: Port = 3000,
) -> None:
    """Run Prefect with the schedules, MLflow, Evidently and the service, until Ctrl-C."""
    from liptell.workspace.addresses import EVIDENTLY, MLFLOW, PREFECT, SERVICE
    from liptell.workspace.up import up

    ports = {PREFECT: prefect_port, MLFLOW: mlflow_port, EVIDENTLY: evidently_port}
    up(workspace_root(), ports | {SERVICE: service_port})
