"""Whether a candidate may become the champion."""

from liptell.core.schema import Record
from liptell.core.settings import GateSettings
from liptell.evaluation.results import Evaluation


class Decision(Record):
    passed: bool
    reasons: list[str]
    """Why not."""


def decide(evaluation: Evaluation, gate: GateSettings) -> Decision:
    result = evaluation.overall
    reasons = []
    if evaluation.split_by == "clip":
        reasons.append("the split is by clip, so the test speakers were seen in training")
    if evaluation.unnamed_speakers and gate.need_speakers:
        reasons.append(
            f"{evaluation.unnamed_speakers} test videos name no speaker, so the model may have "
            "trained on the people in them (add a `speaker` column, or turn off gate.need_speakers)"
        )
    if min(result.real, result.fake) < gate.min_videos:
        reasons.append(
            f"too little data to judge: {result.real} real and {result.fake} fake test videos, "
            f"and {gate.min_videos} of each are needed"
        )
    for name, value, floor in (
        ("AUC", result.auc, gate.min_auc),
        ("recall", result.recall, gate.min_recall),
    ):
        if value is None:
            reasons.append(f"{name} could not be measured")
        elif value < floor:
            reasons.append(f"{name} is {value:.3f}, under {floor:g}")
    for name, value, ceiling in (
        ("the false-alarm rate", result.false_alarm_rate, gate.max_false_alarm_rate),
        ("the inconclusive share", result.inconclusive, gate.max_inconclusive),
    ):
        if value is not None and value > ceiling:
            reasons.append(f"{name} is {value:.3f}, over {ceiling:g}")
    return Decision(passed=not reasons, reasons=reasons)
