"""A model's verdicts on labelled videos, and the figures drawn from them."""

from collections.abc import Iterable
from typing import Literal

import pandas as pd

from liptell.core.progress import track
from liptell.core.schema import Record
from liptell.datasets.manifest import UNNAMED
from liptell.inference.verdict import Failure, Verdict
from liptell.metrics.summary import Figures, figures

NOT_SLICES = {"path", "label", "speaker", "split", "fake_segments", "verdict", "score", "reason"}
MAX_SLICE_VALUES = 50


class Evaluation(Record):
    split_by: Literal["speaker", "clip"]
    """With `clip`, the model has met these speakers, and the figures flatter it."""
    speakers: int
    unnamed_speakers: int
    """Videos that name no speaker. Nothing could keep their speakers out of training."""
    overall: Figures


def tabulate(table: pd.DataFrame, answers: Iterable[Verdict | Failure]) -> pd.DataFrame:
    """`table` with the answer for each of its rows."""
    rows = [
        ("inconclusive", None, answer.error.code)
        if isinstance(answer, Failure)
        else (answer.label, answer.score, answer.reason)
        for answer in track(answers, "Scoring", len(table))
    ]
    return table.assign(**pd.DataFrame(rows, table.index, ["verdict", "score", "reason"]))


def summarise(verdicts: pd.DataFrame, split_by: Literal["speaker", "clip"]) -> Evaluation:
    unnamed = verdicts["speaker"].str.startswith(UNNAMED)
    return Evaluation(
        split_by=split_by,
        speakers=verdicts["speaker"][~unnamed].nunique(),
        unnamed_speakers=int(unnamed.sum()),
        overall=figures(verdicts),
    )


def slices(verdicts: pd.DataFrame) -> dict[str, dict[str, Figures]]:
    """Figures by each value of each descriptive column.

    A value that only fakes have, as a method does, is set against all of the real videos.
    """
    reals = verdicts[verdicts["label"] == "real"]
    found = {}
    for column in verdicts.columns:
        if column in NOT_SLICES or column.startswith("_"):
            continue
        if 1 < verdicts[column].nunique() <= MAX_SLICE_VALUES:
            found[column] = {
                str(value): figures(
                    pd.concat([rows, reals]) if (rows["label"] == "fake").all() else rows
                )
                for value, rows in verdicts[verdicts[column] != ""].groupby(column)
            }
    return found
