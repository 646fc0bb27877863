"""Scores the candidate on the test split. Nothing is chosen or gated by the result."""

import numpy as np
import pandas as pd

from liptell.core import layout
from liptell.core.files import write_json
from liptell.core.settings import Params
from liptell.evaluation.results import summarise
from liptell.inference.detector import Detector
from liptell.metrics.curves import Ranking
from liptell.metrics.summary import ranked_scores
from liptell.stages.examples import split_rows
from liptell.stages.scoring import score_rows, with_guesses


def run(params: Params) -> None:
    detector = Detector(layout.MODEL)
    verdicts = with_guesses(score_rows(detector, split_rows("test")))
    verdicts.to_parquet(layout.VERDICTS)
    evaluation = summarise(verdicts, detector.card.calibration.settings)
    write_json(layout.EVALUATION, evaluation.model_dump())
    ranking = Ranking(ranked_scores(verdicts), (verdicts["label"] == "fake").to_numpy())
    false_alarms, recall, _ = ranking.curves(np.ones((1, len(verdicts))))
    roc = pd.DataFrame({"false_alarm_rate": false_alarms[0], "recall": recall[0]})
    roc.dropna().to_csv(layout.REPORTS / "roc.csv", index=False)
