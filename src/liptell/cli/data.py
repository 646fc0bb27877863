"""`liptell data`."""

import json
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from liptell.cli.options import Json
from liptell.core.layout import DATA, PARAMS, workspace_root

if TYPE_CHECKING:
    from liptell.datasets.layouts import Labelled

ONLY_REAL = ("lrs3", "voxceleb2")
"""Among labelled videos, so many real ones from one source would teach a model that source."""

app = typer.Typer(
    description="Look at data sets, and add them to the pipeline.", no_args_is_help=True
)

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
        Literal["all", "pretrain", "train", "test"] | None,
        typer.Option(
            help="Share the set out among all the splits, or keep it to one purpose. "
            "By default all, and for VoxCeleb2 and LRS3 pretrain."
        ),
    ] = None,
    real: Real = False,
    fake_is: FakeIs = None,
) -> None:
    """Copy a data set into data/, put it under DVC and list it in params.yaml."""
    from liptell.core.progress import console
    from liptell.datasets.layouts import read_dataset
    from liptell.workspace.data import add_dataset
    from liptell.workspace.sources import open_source
    from liptell.workspace.speakers import how_to_name, unnamed

    root = workspace_root()
    with open_source(location) as source:
        found = read_dataset(source.path, real=real, fake_is=fake_is)
        _describe(found, as_json=False)
        use = use or ("pretrain" if found.layout in ONLY_REAL else "all")
        name, manifest = add_dataset(root, source, found, name, use)
    purpose = "" if use == "all" else f" with `use: {use}`"
    print(f"Added '{name}'{purpose}. Commit data/ and {PARAMS} to keep this version.")
    if unnamed(found.table).any():
        console.print(f"Before `liptell run`, name its speakers:\n{how_to_name(name, manifest)}")


@app.command()
def speakers(
    name: Annotated[str, typer.Argument(help="A data set that has been added.")],
    rule: Annotated[
        Literal["folder", "prefix"],
        typer.Option("--from", help="A video's folder, or its name up to the first `_`."),
    ],
) -> None:
    """Name a data set's speakers from its paths."""
    from liptell.workspace.speakers import name_speakers

    table = name_speakers(workspace_root(), name, rule)
    classes = table.groupby("speaker")["label"].nunique()
    print(
        f"{len(classes)} speakers, such as {', '.join(classes.index[:3])}. "
        f"{(classes > 1).sum()} have both real and fake videos."
    )
    if table["label"].nunique() > 1 and not (classes > 1).any():
        print(f"If those are not people, correct them in {DATA / name}.csv.")


@app.command()
def show(
    location: Location, real: Real = False, fake_is: FakeIs = None, as_json: Json = False
) -> None:
    """Count a data set's videos, without opening any."""
    from liptell.datasets.layouts import read_dataset
    from liptell.workspace.sources import open_source

    with open_source(location) as source:
        _describe(read_dataset(source.path, real=real, fake_is=fake_is), as_json)


def _describe(found: Labelled, as_json: bool) -> None:
    from liptell.core.progress import console
    from liptell.datasets.summary import counts, notes

    facts = counts(found)
    print(json.dumps(facts) if as_json else "\n".join(f"{k:14} {v}" for k, v in facts.items()))
    for note in notes(found):
        console.print(note)
