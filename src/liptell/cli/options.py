"""Options that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

from liptell.core.errors import LiptellError


def html_name(file: Path | None) -> Path | None:
    """A slip such as `--html *.mp4` must not overwrite a video."""
    if file and file.suffix.lower() not in (".html", ".htm"):
        raise LiptellError(f"Give the name of an HTML page to write. {file} is not one.")
    return file


Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Model = Annotated[
    str,
    typer.Option("--model", metavar="REF", help="An alias, a version number or a model folder."),
]
