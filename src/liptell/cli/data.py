"""`liptell data`."""

import json
import os
from pathlib import Path
from typing import Annotated

import typer

from liptell.cli.options import Json
from liptell.core.layout import PARAMS, workspace_root

app = typer.Typer(help="Look at data sets, and add them to the pipeline.", no_args_is_help=True)

Source = Annotated[Path, typer.Argument(help="A manifest, or a folder that holds one.")]


@app.command()
def add(
    path: Source,
    name: Annotated[str | None, typer.Option(help="By default, the folder's name.")] = None,
) -> None:
    """Copy a data set into data/, put it under DVC and list it in params.yaml."""
    from liptell.workspace.data import add_dataset

    root = workspace_root()
    manifest = add_dataset(root, path, name)
    show(root / manifest)
    print(
        f"Added {manifest.parent}. Commit {manifest.parent}.dvc and {PARAMS} to keep this version."
    )


@app.command()
def show(path: Source, as_json: Json = False) -> None:
    """Count a data set's videos, without opening any."""
    from liptell.core.progress import console
    from liptell.datasets.manifest import LABELS, ORIGIN, find_manifest, read_manifest

    table = read_manifest(find_manifest(path))
    facts = {
        "layout": "manifest",
        "videos": len(table),
        "real": int((table["label"] == "real").sum()),
        "fake": int((table["label"] == "fake").sum()),
        "speakers": len(set(table["speaker"]) - {""}),
        "missing_files": sum(not os.path.isfile(file) for file in table["path"]),
    }
    print(json.dumps(facts) if as_json else "\n".join(f"{k:14} {v}" for k, v in facts.items()))
    if len(unclear := table[ORIGIN][~table["label"].isin(LABELS)]):
        console.print(f"{len(unclear)} labels are neither real nor fake, from {unclear.iloc[0]}.")
