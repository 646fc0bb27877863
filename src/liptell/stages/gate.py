"""Judges the evaluation. A refusal is a result, so the stage succeeds either way."""

from liptell.core import layout
from liptell.core.files import write_json
from liptell.core.progress import console
from liptell.core.settings import Params
from liptell.evaluation.gate import decide
from liptell.evaluation.results import Evaluation


def run(params: Params) -> None:
    decision = decide(Evaluation.model_validate_json(layout.EVALUATION.read_bytes()), params.gate)
    write_json(layout.GATE, decision.model_dump())
    console.print(
        "The gate passed."
        if decision.passed
        else f"The gate refused: {'; '.join(decision.reasons)}."
    )
