"""A challenger in shadow, against the model that answered the same uploads."""

from collections import Counter
from statistics import fmean

from liptell.core.errors import LiptellError
from liptell.core.schema import Record
from liptell.inference.verdict import ModelInfo
from liptell.monitoring.log import PredictionLog
from liptell.monitoring.records import Feedback, Prediction, Shadow


class Side(Record):
    model: ModelInfo
    labels: dict[str, int]
    false_alarms: int
    missed_fakes: int
    """Among the videos with feedback. An inconclusive verdict misses a fake too."""


class Comparison(Record):
    videos: int
    with_feedback: dict[str, int]
    served: Side
    challenger: Side
    score_difference: float | None
    """The mean distance, where both gave a score."""
    disagreements: list[str]
    """The ids on which their labels differ."""


def compare_shadow(log: PredictionLog, last: int) -> Comparison:
    """For the latest pair of models."""
    shadows = {each.id: each for each in log.read(Shadow, last=last)}
    pairs = [(each, shadows[each.id]) for each in log.get_all(Prediction, list(shadows))]
    if not pairs:
        raise LiptellError(f"{log.address} has no verdicts from `liptell serve --shadow REF`.")
    pairs = [(a, b) for a, b in pairs if (a.model, b.model) == tuple(x.model for x in pairs[-1])]
    truths = {each.id: each.label for each in log.get_all(Feedback, [a.id for a, _ in pairs])}

    def side(verdicts: list[Prediction]) -> Side:
        outcomes = Counter((truths.get(each.id), each.label == "fake") for each in verdicts)
        return Side(
            model=verdicts[0].model,
            labels=Counter(each.label for each in verdicts),
            false_alarms=outcomes["real", True],
            missed_fakes=outcomes["fake", False],
        )

    gaps = [abs(a.score - b.score) for a, b in pairs if a.score is not None and b.score is not None]
    return Comparison(
        videos=len(pairs),
        with_feedback=Counter(truths.values()),
        served=side([a for a, _ in pairs]),
        challenger=side([b for _, b in pairs]),
        score_difference=fmean(gaps) if gaps else None,
        disagreements=[a.id for a, b in pairs if a.label != b.label],
    )
