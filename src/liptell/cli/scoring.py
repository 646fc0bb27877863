"""Using a model: on files, or on a labelled set."""

import json
from pathlib import Path
from typing import Annotated

import typer

import liptell
from liptell.cli.data import FakeIs, Real
from liptell.cli.options import Json, Model, html_name
from liptell.core.errors import LiptellError
from liptell.core.layout import PARAMS, find_workspace

app = typer.Typer()


@app.command()
def predict(
    paths: Annotated[
        list[Path], typer.Argument(metavar="PATH...", help="Videos, or folders of them.")
    ],
    model: Model = "champion",
    html: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", callback=html_name, help="Also write a page to review them in."
        ),
    ] = None,
    as_json: Json = False,
) -> None:
    """Judge videos. Exits with 1 if any could not be read."""
    from liptell.cli.display import show_answer
    from liptell.core.progress import track
    from liptell.media.find import find_videos
    from liptell.media.pool import ReaderPool
    from liptell.serving.review import write_review

    files = find_videos(paths)
    (pool := ReaderPool(len(files))).start()
    failed, reviewed = False, []
    for each in track(liptell.load(model).assess_all(files, pool), "Scoring", len(files)):
        failed |= isinstance(each.answer, liptell.Failure)
        if as_json:
            print(each.answer.model_dump_json(), flush=True)
        else:
            show_answer(each.answer, each.timeline)
        if html:
            reviewed.append(each)
    if html:
        write_review(html, files, reviewed)
    raise typer.Exit(int(failed))


@app.command()
def evaluate(
    dataset: Annotated[Path, typer.Argument(help="A data set's folder or label file.")],
    model: Model = "champion",
    report: Annotated[
        Path, typer.Option(callback=html_name, help="Where to write the report.")
    ] = Path("evaluation.html"),
    include_seen: Annotated[
        bool,
        typer.Option(
            "--include-seen", help="Keep speakers that the model was trained or tuned on."
        ),
    ] = False,
    real: Real = False,
    fake_is: FakeIs = None,
    stress: Annotated[
        int, typer.Option(min=0, metavar="N", help="Also measure robustness, on so many videos.")
    ] = 0,
    as_json: Json = False,
) -> None:
    """Measure a model on a labelled set, and write a report."""
    from liptell.cli.display import show_figures
    from liptell.core.progress import console
    from liptell.datasets.layouts import read_dataset
    from liptell.datasets.manifest import with_speakers
    from liptell.datasets.summary import notes
    from liptell.evaluation.dataset import evaluate_dataset, unseen_rows, with_known_speakers
    from liptell.validation.expectations import require_passed
    from liptell.validation.manifest import check_manifest

    found = read_dataset(dataset, real=real, fake_is=fake_is)
    for note in notes(found):
        console.print(note)
    table = with_speakers(found.table)
    require_passed(check_manifest(table, None))
    table = with_known_speakers(table, find_workspace())
    detector = liptell.load(model)
    rows = table if include_seen else unseen_rows(detector, table)
    result, left_out = evaluate_dataset(detector, rows, stress), len(table) - len(rows)
    result.write(report)
    evaluation = result.main.evaluation.model_dump()
    if as_json:
        more = result.main.model_dump(exclude={"evaluation"})
        more |= result.model_dump(include={"audit", "robustness"})
        more |= {"left_out_as_seen": left_out, "model": detector.info.model_dump()}
        print(json.dumps(evaluation | more))
    else:
        show_figures(evaluation, detector.card.demo)
        print(result.audit)
    if left_out:
        console.print(
            f"Left out {left_out} videos of speakers that the model was trained or tuned on."
        )
    console.print(f"The report is in {report}.")


@app.command()
def inspect(
    video: Path,
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="Where to write faces.png and audio.wav.")
    ],
    model: Annotated[
        str | None,
        typer.Option(metavar="REF", help="Show this model's crops, not the workspace's."),
    ] = None,
) -> None:
    """Write what a model gets from a video: the face crops and the sound."""
    from liptell.cli.display import show_findings
    from liptell.clips.spec import ClipSpec, View
    from liptell.core.settings import read_params
    from liptell.media.preview import write_preview
    from liptell.media.read import read_clip
    from liptell.stages.configuration import clip_spec, family_configs

    if model:
        spec = liptell.load(model).card.clip_spec
    elif root := find_workspace():
        params = read_params(root / PARAMS)
        spec = clip_spec(params, *family_configs(params).values())
    else:
        spec = ClipSpec(views=(View(fps=5, size=224),), jpeg_quality=90)
    try:
        clip = read_clip(video, spec)
    except liptell.MediaError as error:
        raise LiptellError(f"{video}: {error}") from None
    show_findings(clip.findings, write_preview(clip, spec.views[0], out))
