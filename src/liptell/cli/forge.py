"""`liptell forge`."""

from pathlib import Path
from typing import Annotated

import typer

from liptell.cli.data import FakeIs
from liptell.core.errors import LiptellError

app = typer.Typer()


@app.command()
def forge(
    path: Annotated[
        Path, typer.Argument(help="A data set, a folder of real videos, or one real video.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to make.")],
    method: Annotated[
        list[str] | None,
        typer.Option(help="dub, vocoder, mouth or blend, each also with _word. By default, all."),
    ] = None,
    fakes_per_video: Annotated[int, typer.Option(min=1)] = 4,
    split: Annotated[
        str | None, typer.Option(help="Only the manifest's rows of this split.")
    ] = None,
    max_seconds: Annotated[float, typer.Option(help="The longest excerpt to forge.")] = 8,
    seed: Annotated[int, typer.Option(min=0, max=2**31)] = 0,
    fake_is: FakeIs = None,
) -> None:
    """Make labelled fakes from real videos, with real twins and a manifest."""
    from typing import get_args

    from liptell.core.files import atomic, require_unused
    from liptell.core.schema import explained
    from liptell.core.settings import ForgeMethod, ForgeSettings
    from liptell.datasets.layouts import read_dataset
    from liptell.datasets.manifest import with_speakers
    from liptell.forge.videos import forge_videos

    require_unused(out)
    table = with_speakers(read_dataset(path, real=True, fake_is=fake_is).table)
    if split:
        table = table[table["split"] == split]
    with explained("The command"):
        settings = ForgeSettings.model_validate(
            {
                "methods": method or get_args(ForgeMethod),
                "fakes_per_video": fakes_per_video,
                "max_originals": max(len(table), 1),
                "max_seconds": max_seconds,
            }
        )
    with atomic(out.resolve()) as draft:
        made = forge_videos(table, draft, settings, seed)
        if made.empty:
            raise LiptellError(f"{path} has no real video with 1.2 s of a speaking face.")
        made.to_csv(draft / "manifest.csv", index=False)
    fakes = (made["label"] == "fake").sum()
    print(f"Wrote {fakes} fakes, {len(made) - fakes} real twins and manifest.csv to {out}.")
