"""`liptell bench`."""

import json
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Literal

import typer

from liptell.cli.options import Json
from liptell.core.errors import LiptellError

app = typer.Typer()


@app.command()
def bench(
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[NAME]...", help="By default, all.")
    ] = None,
    video: Annotated[
        Path | None, typer.Option(help="One person speaking. By default, a drawn face.")
    ] = None,
    precision: Annotated[
        Literal["fp32", "bf16", "int8"], typer.Option(help="Of scoring, if the hardware has it.")
    ] = "int8",
    as_json: Json = False,
) -> None:
    """Time liptell against stock parts on this machine, at the papers' sizes."""
    from liptell.bench.baselines import PACKAGES
    from liptell.bench.cases import NAMES, Cases
    from liptell.bench.footage import Footage
    from liptell.bench.timing import race
    from liptell.cli.display import show_timings
    from liptell.core.progress import track
    from liptell.core.settings import read_params
    from liptell.stages.configuration import family_configs
    from liptell.workspace.create import preset_file

    if unknown := set(names or ()) - set(NAMES):
        raise LiptellError(
            f"There is no {', '.join(sorted(unknown))}. There are: {', '.join(NAMES)}."
        )
    if missing := [package for package in PACKAGES if not find_spec(package)]:
        raise LiptellError(f"The baselines need more packages: pip install {' '.join(missing)}")
    configs, results = family_configs(read_params(preset_file("paper"))), []
    with TemporaryDirectory() as folder:
        cases = Cases(configs, Footage(video, Path(folder)), precision)
        for name in track(names or NAMES, "Timing", len(names or NAMES)):
            results.append(race(name, getattr(cases, name)()))
    if as_json:
        print(json.dumps([each.model_dump() for each in results]))
    else:
        show_timings(results)
