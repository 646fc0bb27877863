"""`liptell models`."""

import json
import shutil
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from liptell.cli.options import Json, html_name
from liptell.core.errors import LiptellError
from liptell.core.files import atomic
from liptell.core.layout import MODEL_CARD, PARAMS, workspace_root

if TYPE_CHECKING:
    from liptell.registry.versions import Registry, Version

app = typer.Typer(description="The model registry.", no_args_is_help=True)

Ref = Annotated[str, typer.Argument(help="An alias or a version number.")]


@app.command("list")
def list_versions(as_json: Json = False) -> None:
    """List every version."""
    from liptell.cli.display import show_versions

    versions = _registry().versions()
    if as_json:
        print(json.dumps([version.model_dump(mode="json") for version in versions]))
    else:
        show_versions(versions)


@app.command()
def show(ref: Ref = "champion", as_json: Json = False) -> None:
    """Show a version's figures, the gate's decision and what it was made from."""
    from liptell.cli.display import show_version

    version = _registry().get(ref)
    if as_json:
        print(version.model_dump_json())
    else:
        show_version(version)


@app.command()
def data(
    ref: Ref = "champion",
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Also list every video in this new CSV file."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Count the videos that a version was trained and judged on, and those that were new."""
    from liptell.cli.display import show_videos
    from liptell.registry.videos import as_text, counted, videos_of

    if out and out.exists():
        raise LiptellError(f"{out} already exists.")
    videos = videos_of(version := _registry().get(ref))
    if out:
        with atomic(out) as draft:
            as_text(videos).to_csv(draft, index=False)
    if as_json:
        print(counted(videos).to_json(orient="records"))
    else:
        show_videos(version, counted(videos))


@app.command()
def card(
    out: Annotated[
        Path, typer.Option(metavar="FILE", callback=html_name, help="The HTML file to write.")
    ],
    ref: Ref = "champion",
) -> None:
    """Write a version's model card: its report, with all of the gate's checks."""
    registry = _registry()
    version = registry.get(ref)
    with registry.report(version, MODEL_CARD.name) as file:
        shutil.copyfile(file, out)
    print(f"Wrote the model card of version {version.version} to {out}.")


@app.command()
def promote(
    ref: Ref,
    reason: Annotated[str | None, typer.Option(help="Needed if the gate refused it.")] = None,
    as_json: Json = False,
) -> None:
    """Make a version the champion."""
    from liptell.registry.promotion import promote

    version = promote(ref, reason)
    _say(version, as_json, f"Version {version.version} is the champion.")
    _mention_deploying()


@app.command()
def rollback(as_json: Json = False) -> None:
    """Go back to the champion before this one."""
    from liptell.registry.promotion import rollback

    version = rollback()
    _say(version, as_json, f"Version {version.version} is the champion again.")
    _mention_deploying()


@app.command()
def export(
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to make.")],
    ref: Ref = "champion",
    as_json: Json = False,
) -> None:
    """Write a version as a model folder, which needs no registry."""
    version = _registry().export(ref, out)
    _say(version, as_json, f"Wrote version {version.version} to {out}.")


@app.command()
def restore(
    out: Annotated[Path, typer.Option(metavar="DIR", help="The workspace to make.")],
    ref: Ref = "champion",
) -> None:
    """Make a workspace with a version's code, parameters, data and outputs."""
    from liptell.registry.recipe import LIBRARIES
    from liptell.workspace.restore import restore

    if lacking := restore(workspace_root(), ref, out):
        print(
            f"{len(lacking)} libraries differ from the version's, such as {lacking[0]}, so "
            f"results may too. {out / LIBRARIES} lists the version's."
        )
    print(f"Restored. In {out}, `dvc repro` checks it and `dvc repro --force` makes it anew.")


def _registry() -> Registry:
    from liptell.registry.versions import Registry

    return Registry()


def _mention_deploying() -> None:
    from liptell.core.progress import console
    from liptell.core.settings import read_params

    # A broken params.yaml must not make a rollback look as if it had failed.
    with suppress(LiptellError):
        if read_params(workspace_root() / PARAMS).rollout.command:
            console.print("The next run deploys it. To do that now, run `liptell deploy`.")


def _say(version: Version, as_json: bool, text: str) -> None:
    print(version.model_dump_json() if as_json else text)
