"""The figures for a table of verdicts."""

import pandas as pd
from sklearn.metrics import average_precision_score, roc_curve

from liptell.core.schema import Record
from liptell.metrics.ranking import auc


class Figures(Record):
    """None where a figure needs a class that the table lacks."""

    real: int
    fake: int
    auc: float | None
    average_precision: float | None
    recall: float | None
    """Fakes called fake. An inconclusive or unreadable one counts as missed."""
    false_alarm_rate: float | None
    inconclusive: float
    """The share left inconclusive or unreadable."""


def figures(verdicts: pd.DataFrame) -> Figures:
    """From the columns `label`, `verdict`, `score` and `reason`."""
    fake, called = verdicts["label"] == "fake", verdicts["verdict"] == "fake"
    truth, scores = _ranked(verdicts)
    both = truth.nunique() == 2
    return Figures(
        real=int((~fake).sum()),
        fake=int(fake.sum()),
        auc=auc(scores[truth], scores[~truth]) if both else None,
        average_precision=average_precision_score(truth, scores) if both else None,
        recall=called[fake].mean() if fake.any() else None,
        false_alarm_rate=None if fake.all() else called[~fake].mean(),
        inconclusive=(verdicts["verdict"] == "inconclusive").mean(),
    )


def roc(verdicts: pd.DataFrame) -> pd.DataFrame:
    truth, scores = _ranked(verdicts)
    false_alarms, recall, _ = roc_curve(truth, scores) if truth.nunique() == 2 else ([], [], [])
    return pd.DataFrame({"false_alarm_rate": false_alarms, "recall": recall})


def _ranked(verdicts: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """Only videos that were fully examined: the others have a score only when it is high."""
    whole = verdicts[verdicts["reason"].isna()]
    return whole["label"] == "fake", whole["score"].astype(float)
