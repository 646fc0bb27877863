"""Judges the trial. A refusal is a result, so the stage succeeds either way."""

import pandas as pd

from liptell.core import layout
from liptell.core.files import write_json
from liptell.core.progress import console
from liptell.core.settings import Params
from liptell.evaluation.gate import decide


def run(params: Params) -> None:
    decision = decide(pd.read_parquet(layout.TRIAL), params.gate, params.calibration)
    write_json(layout.GATE, decision.model_dump())
    lines = ["The gate passed." if decision.passed else "The gate refused:", *decision.reasons]
    console.print("\n  ".join(lines))
