"""A model's verdicts on labelled videos, and the figures drawn from them."""

from collections.abc import Iterable
from typing import Literal

import pandas as pd

from liptell.clips.label import STREAMS
from liptell.core.progress import track
from liptell.core.schema import Record
from liptell.datasets.labels import labels
from liptell.datasets.manifest import FORGE_SOURCE, UNNAMED
from liptell.inference.verdict import Failure, Verdict
from liptell.metrics.localisation import localisation
from liptell.metrics.ranking import auc
from liptell.metrics.summary import Figures, figures

ANSWERED = ["verdict", "score", "video_score", "audio_score", "reason", "duration", "proposals"]
NOT_SLICES = {"path", "label", "speaker", "split", "fake_segments", "original", "donor", *ANSWERED}
MAX_SLICE_VALUES = 50


class Evaluation(Record):
    split_by: Literal["speaker", "clip"]
    """With `clip`, the model has met these speakers, and the figures flatter it."""
    speakers: int
    unnamed_speakers: int
    """Videos that name no speaker. Nothing could keep their speakers out of training."""
    forged: int
    """Videos that `liptell forge` made. Figures on them say little about fakes made otherwise."""
    overall: Figures
    stream_auc: dict[str, float]
    """Each stream's score alone, without the fakes that leave that stream genuine."""
    localisation: dict[str, float]
    """Of the verdicts' segments. Empty unless some video has `fake_segments`."""


def tabulate(table: pd.DataFrame, answers: Iterable[Verdict | Failure]) -> pd.DataFrame:
    """`table` with the answer for each of its rows."""
    rows = [
        {"verdict": "inconclusive", "reason": answer.error.code, "proposals": []}
        if isinstance(answer, Failure)
        else answer.model_dump(include=set(ANSWERED))
        | {
            "verdict": answer.label,
            "proposals": [(s.score, s.start, s.end) for s in answer.segments],
        }
        for answer in track(answers, "Scoring", len(table))
    ]
    return table.assign(**pd.DataFrame(rows, table.index, ANSWERED))


def summarise(verdicts: pd.DataFrame, split_by: Literal["speaker", "clip"]) -> Evaluation:
    unnamed = verdicts["speaker"].str.startswith(UNNAMED)
    return Evaluation(
        split_by=split_by,
        speakers=verdicts["speaker"][~unnamed].nunique(),
        unnamed_speakers=int(unnamed.sum()),
        forged=int((verdicts["source"] == FORGE_SOURCE).sum()),
        overall=figures(verdicts),
        stream_auc=_stream_aucs(verdicts),
        localisation=_localisation(verdicts),
    )


def _stream_aucs(verdicts: pd.DataFrame) -> dict[str, float]:
    aucs: dict[str, float] = {}
    for stream in STREAMS:
        scores = verdicts[f"{stream}_score"].astype(float)
        fake = scores[verdicts[f"{stream}_label"] == "fake"].dropna()
        real = scores[verdicts["label"] == "real"].dropna()
        if len(fake) and len(real):
            aucs[stream] = auc(fake, real)
    return aucs


def _localisation(verdicts: pd.DataFrame) -> dict[str, float]:
    known = labels(verdicts)
    if not any(label.segments for label in known):
        return {}
    durations = verdicts["duration"].astype(float).fillna(1)  # an unreadable fake is still missed
    truths = [
        label.segments or [(0.0, end)] * label.fake
        for label, end in zip(known, durations, strict=True)
    ]
    return localisation(list(zip(verdicts["proposals"], truths, strict=True)))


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
