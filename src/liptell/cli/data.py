"""`liptell data`."""

import json
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from liptell.cli.options import Json
from liptell.core.layout import PARAMS, workspace_root

if TYPE_CHECKING:
    from liptell.datasets.layouts import Labelled

app = typer.Typer(help="Look at data sets, and add them to the pipeline.", no_args_is_help=True)

Location = Annotated[
    str,
    typer.Argument(metavar="PATH", help="A data set's folder or label file, here or at s3://."),
]
Real = Annotated[bool, typer.Option("--real", help="Take videos that have no labels as real.")]
FakeIs = Annotated[
    int | None,
    typer.Option(min=0, max=1, metavar="0|1", help="Which label means fake, if they are 0 and 1."),
]


@app.command()
def add(
    location: Location,
    name: Annotated[str | None, typer.Option(help="By default, the folder's name.")] = None,
    use: Annotated[
        Literal["all", "pretrain", "train", "test"],
        typer.Option(help="Share the set out among all the splits, or keep it to one purpose."),
    ] = "all",
    real: Real = False,
    fake_is: FakeIs = None,
) -> None:
    """Copy a data set into data/, put it under DVC and list it in params.yaml."""
    from liptell.datasets.layouts import read_dataset
    from liptell.workspace.data import add_dataset
    from liptell.workspace.sources import open_source

    root = workspace_root()
    with open_source(location) as source:
        found = read_dataset(source.path, real=real, fake_is=fake_is)
        _describe(found, as_json=False)
        manifest = add_dataset(root, source, found, name, use)
    print(f"Added, with the manifest {manifest}. Commit data/ and {PARAMS} to keep this version.")


@app.command()
def show(
    location: Location, real: Real = False, fake_is: FakeIs = None, as_json: Json = False
) -> None:
    """Count a data set's videos, without opening any."""
    from liptell.datasets.layouts import read_dataset
    from liptell.workspace.sources import open_source

    with open_source(location) as source:
        _describe(read_dataset(source.path, real=real, fake_is=fake_is), as_json)


def _describe(found: "Labelled", as_json: bool) -> None:
    from liptell.core.progress import console
    from liptell.datasets.summary import counts, notes

    facts = counts(found)
    print(json.dumps(facts) if as_json else "\n".join(f"{k:14} {v}" for k, v in facts.items()))
    for note in notes(found):
        console.print(note)
