"""`liptell log`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from liptell.cli.options import Json
from liptell.core.errors import LiptellError
from liptell.core.layout import INTAKE, INTAKE_FEEDBACK, find_workspace

if TYPE_CHECKING:
    from liptell.monitoring.log import PredictionLog

app = typer.Typer(description="The service's prediction log.", no_args_is_help=True)

Id = Annotated[str, typer.Argument(metavar="ID")]
Last = Annotated[int, typer.Option(min=1, metavar="N", help="Only the latest so many.")]


@app.command("list")
def list_predictions(
    last: Last = 20,
    feedback: Annotated[bool, typer.Option("--feedback", help="Only those with some.")] = False,
    as_json: Json = False,
) -> None:
    """List predictions, with their feedback. JSON is one a line, with all that is logged."""
    from liptell.cli.display import show_predictions
    from liptell.monitoring.records import Feedback, Prediction

    log = _log()
    if feedback:
        predictions = log.get_all(Prediction, [each.id for each in log.read(Feedback, last=last)])
    else:
        predictions = log.read(Prediction, last=last)
    truths = {each.id: each for each in log.get_all(Feedback, [each.id for each in predictions])}
    if not as_json:
        show_predictions(predictions, truths)
        return
    for each in predictions:
        truth = truths[each.id].model_dump(mode="json") if each.id in truths else None
        print(json.dumps(each.model_dump(mode="json") | {"feedback": truth}))


@app.command()
def video(id_: Id, out: Annotated[Path, typer.Option(metavar="FILE")]) -> None:
    """Copy out a video that was kept."""
    if out.exists():
        raise LiptellError(f"{out} already exists.")
    if not _log().get_video(id_, out):
        raise LiptellError(f"No video was kept for {id_}.")
    print(f"Wrote {out}.")


@app.command()
def approve(
    id_: Id,
    speaker: Annotated[str, typer.Option(help="Who speaks, as your manifests would name them.")],
) -> None:
    """Let retraining use a kept video, with the label that its feedback gave."""
    from liptell.monitoring.records import Feedback

    log = _log()
    if not (feedback := log.get(Feedback, id_)):
        raise LiptellError(f"There is no feedback on {id_}.")
    if not log.has_video(id_):
        raise LiptellError(f"No video was kept for {id_}, so there is nothing to train on.")
    if not speaker.strip():
        raise LiptellError("Name the speaker, so that no one is in two splits.")
    log.add(feedback.model_copy(update={"approved": True, "speaker": speaker.strip()}))
    print(f"Approved {id_} as {feedback.label}.")


@app.command()
def delete(id_: Id) -> None:
    """Delete all that is held under an id: in the log, in the jobs and in the training data."""
    from liptell.monitoring.records import Deletion
    from liptell.serving.jobs import Jobs

    log, root = _log(), find_workspace()
    found = log.delete(id_) | Jobs().delete(id_)
    if root and (root / INTAKE_FEEDBACK / id_).exists():  # it outlasts what the log keeps
        log.add(Deletion(id=id_))
        print(f"Deleted {id_} from the log. The next run takes it out of {INTAKE}.")
    elif found:
        print(f"Deleted {id_}.")
    else:
        raise LiptellError(f"Nothing has the id {id_}.")


@app.command()
def shadow(last: Last = 5000, as_json: Json = False) -> None:
    """Compare the challenger that ran in shadow with the model that answered."""
    from liptell.cli.display import show_comparison
    from liptell.monitoring.comparison import compare_shadow

    comparison = compare_shadow(_log(), last)
    if as_json:
        print(comparison.model_dump_json())
    else:
        show_comparison(comparison)


def _log() -> PredictionLog:
    from liptell.monitoring.log import PredictionLog

    return PredictionLog()
