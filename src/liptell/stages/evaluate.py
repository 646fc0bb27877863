"""Scores the candidate on the test split, as it will be served."""

import pandas as pd

from liptell.core import layout
from liptell.core.errors import MediaError
from liptell.core.files import write_json
from liptell.core.settings import Params
from liptell.evaluation.report import write_report
from liptell.evaluation.results import summarise, tabulate
from liptell.inference.detector import Detector
from liptell.metrics.summary import roc
from liptell.stages.examples import open_store, split_rows


def run(params: Params) -> None:
    detector, store = Detector(layout.MODEL), open_store()
    table = split_rows("test")
    errors = {path: MediaError(*cause) for path, *cause in pd.read_csv(layout.FAILURES).to_numpy()}
    answers = (detector.answer(store.get(path) or errors[path], path) for path in table["path"])
    verdicts = tabulate(table, answers)
    evaluation = summarise(verdicts, params.split.by)
    write_json(layout.EVALUATION, evaluation.model_dump())
    verdicts.to_parquet(layout.REPORTS / "verdicts.parquet")
    roc(verdicts).to_csv(layout.REPORTS / "roc.csv", index=False)
    write_report(layout.REPORTS / "report.html", detector.card, evaluation, verdicts)
