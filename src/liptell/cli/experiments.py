"""Experiments that register nothing: `liptell crossval` and `liptell tables`."""

import os
from typing import TYPE_CHECKING, Annotated

import typer

from liptell.cli.options import Json
from liptell.core.errors import LiptellError
from liptell.core.layout import MANIFEST, PARAMS, SPLITS, workspace_root

if TYPE_CHECKING:
    from liptell.core.settings import Params

app = typer.Typer()

Seeds = Annotated[int, typer.Option(min=1, help="Give the mean of so many trainings.")]
Families = Annotated[list[str] | None, typer.Option(help="Only these families.")]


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
    seeds: Seeds = 1,
    ablations: Annotated[
        bool, typer.Option("--ablations", help="Also train each row of the papers' ablations.")
    ] = False,
    family: Families = None,
    as_json: Json = False,
) -> None:
    """Measure each family by folds or another protocol, training and choosing afresh."""
    import pandas as pd
    from pydantic_core import to_json

    from liptell.cli.display import show_estimates
    from liptell.datasets import protocols
    from liptell.stages import crossval

    if sum(option is not None for option in (folds, holdout, leave_out, test_on)) > 1:
        raise LiptellError("Give only one of --folds, --holdout, --leave-out and --test-on.")
    _prepare(params := _chosen(family))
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


@app.command()
def tables(seeds: Seeds = 1, family: Families = None) -> None:
    """Train for each row of the papers' tables, and print ours beside theirs as Markdown."""
    import pandas as pd

    from liptell.core.progress import console
    from liptell.stages.tables import fill, left_empty, needed_sources

    params = _chosen(family)
    _reproduce("manifest")  # which takes seconds, where the rest may take days
    sources = set(pd.read_parquet(MANIFEST, columns=["source"])["source"])
    if not sources & (needed := needed_sources(params)):
        raise LiptellError(
            f"The tables need one of these sets, added as distributed: {', '.join(sorted(needed))}."
            if needed
            else "None of these families has a paper's tables."
        )
    if empty := list(left_empty(params, sources)):
        console.print("\n  ".join(["These stay empty, for lack of a data set:", *empty]))
    _prepare(params)
    for table in fill(params, seeds):
        print(table, flush=True)


def _chosen(families: list[str] | None) -> Params:
    """Goes to the workspace, and gives its parameters with only these families."""
    from liptell.core.settings import read_params

    os.chdir(workspace_root())
    params = read_params()
    if unknown := set(families or []) - set(params.families):
        raise LiptellError(f"{PARAMS} has no family named {', '.join(sorted(unknown))}.")
    chosen = {k: entry for k, entry in params.families.items() if k in (families or [k])}
    return params.model_copy(update={"families": chosen})


def _prepare(params: Params) -> None:
    _reproduce(*(f"encode@{name}" for name in params.families))


def _reproduce(*stages: str) -> None:
    from liptell.workspace.pipeline import dvc

    dvc(workspace_root(), "repro", *stages, failure="The data could not be prepared.")
