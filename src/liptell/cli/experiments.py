"""`liptell crossval`."""

import os
from typing import Annotated

import typer

from liptell.cli.options import Json
from liptell.core.errors import LiptellError
from liptell.core.layout import PARAMS, SPLITS, workspace_root

app = typer.Typer()


@app.command()
def crossval(
    folds: Annotated[
        int | None, typer.Option(min=2, help="Folds by speaker. The default protocol, with 5.")
    ] = None,
    holdout: Annotated[
        float | None,
        typer.Option(min=0.05, max=0.8, help="Test this share of the speakers: 0.3 is 70/30."),
    ] = None,
    leave_out: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Test each value of this column in turn.")
    ] = None,
    test_on: Annotated[
        str | None, typer.Option(metavar="DATASET", help="Test this set, and train on the others.")
    ] = None,
    seeds: Annotated[int, typer.Option(min=1, help="Give the mean of so many trainings.")] = 1,
    ablations: Annotated[
        bool, typer.Option("--ablations", help="Also train each row of the papers' ablations.")
    ] = False,
    family: Annotated[list[str] | None, typer.Option(help="Only these families.")] = None,
    as_json: Json = False,
) -> None:
    """Run one of the papers' protocols, training and choosing afresh. Registers nothing."""
    import pandas as pd
    from pydantic_core import to_json

    from liptell.cli.display import show_estimates
    from liptell.core.settings import read_params
    from liptell.datasets import protocols
    from liptell.stages import crossval
    from liptell.workspace.pipeline import dvc

    if sum(option is not None for option in (folds, holdout, leave_out, test_on)) > 1:
        raise LiptellError("Give only one of --folds, --holdout, --leave-out and --test-on.")
    os.chdir(root := workspace_root())
    params = read_params()
    if unknown := set(family or []) - set(params.families):
        raise LiptellError(f"{PARAMS} has no family named {', '.join(sorted(unknown))}.")
    chosen = {name: entry for name, entry in params.families.items() if name in (family or [name])}
    params = params.model_copy(update={"families": chosen})
    stages = (f"encode@{name}" for name in chosen)
    dvc(root, "repro", *stages, failure="The data could not be prepared.")

    table = pd.read_parquet(SPLITS)
    if leave_out:
        rounds = protocols.leave_one_out(table, leave_out, params.split)
    elif test_on:
        rounds = protocols.cross_dataset(table, test_on, params.split)
    elif holdout:
        rounds = protocols.holdout(table, holdout, params.split)
    else:
        rounds = protocols.speaker_folds(table, folds or 5, params.split)
    results = {
        name or model: estimates
        for name, each in (crossval.ablations(params) if ablations else {"": params}).items()
        for model, estimates in crossval.run_protocol(each, rounds, seeds, not leave_out).items()
    }
    if as_json:
        print(to_json(results).decode())
    else:
        show_estimates(results)
