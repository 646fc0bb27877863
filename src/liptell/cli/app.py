"""The `liptell` command."""

import sys

import typer

from liptell.cli import (
    bench,
    data,
    experiments,
    forge,
    log,
    models,
    monitor,
    operations,
    pipeline,
    scoring,
    serve,
)
from liptell.core.errors import LiptellError
from liptell.core.extras import missing_extra_explained
from liptell.core.files import full_disk_explained
from liptell.core.startup import tune_process

app = typer.Typer(
    description="Train, gate, register and serve audio-visual deepfake detectors.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.add_typer(pipeline.app)
app.add_typer(operations.app)
app.add_typer(experiments.app)
app.add_typer(scoring.app)
app.add_typer(serve.app)
app.add_typer(monitor.app)
app.add_typer(forge.app)
app.add_typer(bench.app)
app.add_typer(data.app, name="data")
app.add_typer(models.app, name="models")
app.add_typer(log.app, name="log")


def main() -> None:
    tune_process()
    try:
        with full_disk_explained(), missing_extra_explained():
            app()
    except LiptellError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(
            f"Error: {error.strerror}: {error.filename}" if error.filename else f"Error: {error}"
        )
    except Exception as error:
        if not type(error).__module__.startswith("mlflow"):  # by name: importing it takes seconds
            raise
        sys.exit(f"Error from MLflow: {error}")
