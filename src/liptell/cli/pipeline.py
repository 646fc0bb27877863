"""Making a workspace and running its pipeline."""

import os
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Annotated, Literal

import typer

from liptell.core.errors import LiptellError, TransientError
from liptell.core.layout import MODEL_CARD, PARAMS, REFUSAL, RESTORED_CODE, workspace_root

GATE_REFUSED = 3

app = typer.Typer()


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR")],
    preset: Annotated[
        Literal["demo", "small", "paper"],
        typer.Option(help="Generated videos; hundreds of videos on a CPU; or the paper's sizes."),
    ] = "small",
) -> None:
    """Make a workspace: git, DVC, the pipeline, params.yaml, the flow and the service."""
    from liptell.workspace.create import create_workspace

    committed = create_workspace(folder, preset)
    print(
        f"Made a workspace in {folder}."
        + ("" if committed else " Its files are not committed yet.")
    )
    print(
        "In it, run: " + ("" if preset == "demo" else "liptell data add PATH && ") + "liptell run"
    )


@app.command()
def run() -> None:
    """Run the retraining flow. Exits with 3 if the gate refuses the candidate."""
    from liptell.cli.display import show_figures
    from liptell.core.settings import read_params
    from liptell.stages.configuration import family_configs
    from liptell.workspace.flow import run_flow
    from liptell.workspace.speakers import require_speakers

    root = workspace_root()
    family_configs(params := read_params(root / PARAMS))  # a mistake should not wait for Prefect
    require_speakers(root, params)
    state = run_flow(root, "retrain", unattended=False)
    if not (candidate := state.result()):
        raise LiptellError(state.message)
    show_figures(candidate.evaluation, candidate.demo)
    if (root / MODEL_CARD).exists():
        print(f"The report is in {os.path.relpath(root / MODEL_CARD)}.")
    print(state.message)
    if not candidate.passed:
        raise typer.Exit(GATE_REFUSED)


@app.command(hidden=True)
def stage(name: str, arguments: Annotated[list[str] | None, typer.Argument()] = None) -> None:
    """Run one stage of dvc.yaml. DVC calls this."""
    from liptell.core.settings import read_params
    from liptell.stages.checkpoints import remove_recorded

    code = RESTORED_CODE.resolve()
    if code.is_dir() and not Path(__file__).resolve().is_relative_to(code):
        command = [sys.executable, "-P", "-m", "liptell", *sys.argv[1:]]
        os.execve(sys.executable, command, os.environ | {"PYTHONPATH": str(code)})
    try:
        params = read_params()
        remove_recorded()
        if name == "plan":  # once a run
            from liptell.workspace.leftovers import remove_cache_drafts

            remove_cache_drafts(Path())
        import_module(f"liptell.stages.{name}").run(params, *(arguments or []))
    except LiptellError as error:
        if not isinstance(error, TransientError) and REFUSAL.parent.is_dir():
            with suppress(OSError):  # a full disk must not hide the error itself
                REFUSAL.write_text(str(error), "utf-8")
        raise
