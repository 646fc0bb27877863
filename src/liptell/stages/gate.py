"""Judges the trial. A refusal is a result, so the stage succeeds either way."""

import json

import pandas as pd

from liptell.core import layout
from liptell.core.files import write_json
from liptell.core.progress import console
from liptell.core.settings import Params
from liptell.evaluation.decision import Decision, at_least
from liptell.evaluation.gate import decide
from liptell.evaluation.results import FOLD


def run(params: Params) -> None:
    trial = pd.read_parquet(layout.TRIAL)
    checks = decide(trial, params.gate, params.calibration).checks
    if FOLD in trial:  # stand-ins gave those verdicts, and the model itself may have trained badly
        area = json.loads(layout.CALIBRATION.read_bytes())["winner_val_auc"]
        checks.append(at_least("overall", "its own validation AUC", area, params.gate.min_auc))
    decision = Decision.of(checks)
    write_json(layout.GATE, decision.model_dump())
    lines = ["The gate passed." if decision.passed else "The gate refused:", *decision.reasons]
    console.print("\n  ".join(lines))
