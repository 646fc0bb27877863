"""Draws everything that the run has measured into one page."""

import json

import pandas as pd

from liptell.bundle import read_card
from liptell.core import layout
from liptell.core.settings import Params
from liptell.evaluation.audit import Audit
from liptell.evaluation.decision import Decision
from liptell.evaluation.report import Report, Section
from liptell.evaluation.results import FOLD
from liptell.evaluation.robustness import untouched


def run(params: Params) -> None:
    card, trial = read_card(layout.MODEL), pd.read_parquet(layout.TRIAL)
    checks = (json.loads(file.read_bytes()) for file in (layout.VALIDATION, layout.SCREENING))
    report = Report.of(
        card,
        pd.read_parquet(layout.VERDICTS),
        trial,
        Audit.model_validate_json(layout.AUDIT.read_bytes()),
        judged=Section.of(untouched(trial), card) if len(trial) else None,
        out_of_fold=FOLD in trial,
        data_checks=[check for findings in checks for check in findings],
    )
    layout.REPORT_DATA.write_text(report.model_dump_json(), "utf-8")
    decision = Decision.model_validate_json(layout.GATE.read_bytes())
    report.write(layout.REPORTS / "report.html", decision)
