"""A model's verdicts on labelled videos, and the figures drawn from them."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from liptell.bundle import ModelCard, speaker_mark
from liptell.clips.label import STREAMS
from liptell.core.progress import track
from liptell.core.schema import Record
from liptell.core.settings import CalibrationSettings
from liptell.datasets.labels import labels
from liptell.datasets.manifest import FORGE_SOURCE, UNNAMED
from liptell.datasets.splits import among
from liptell.inference.verdict import Failure
from liptell.metrics.intervals import Flags
from liptell.metrics.localisation import localisation
from liptell.metrics.ranking import auc
from liptell.metrics.summary import COLUMNS, Figures, figures

if TYPE_CHECKING:  # the gate and the report start without torch
    from liptell.inference.detector import Assessment

EMBEDDING, FACTS = "_embedding", "_facts"
FOLD = "_fold"
"""Only in a table of out-of-fold verdicts."""
SEEN = "_seen"
"""Whether the model that gave the verdict was trained or tuned on the video's speaker."""
ANSWERED = ["verdict", "score", "video_score", "audio_score", "reason", "duration", "proposals"]
NOT_SLICES = {
    *("path", "label", "video_label", "audio_label", "fake_segments"),
    *("speaker", "split", "original", "donor"),
    *ANSWERED,
}
FAKE_STREAM = {
    ("fake", "real"): "video",
    ("real", "fake"): "audio",
    ("fake", "fake"): "both",
    ("real", "real"): "neither (mismatched)",
}
MAX_SLICE_VALUES = 50
OPEN_ENDED, MAX_OPEN_ENDED = ("method", "source"), 500
"""These may have more. Each value costs a pass over the table, and may be one video's alone."""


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


Slices = dict[str, dict[str, Figures]]
"""By column, and by value."""


def tabulate(
    table: pd.DataFrame, assessments: Iterable[Assessment], card: ModelCard
) -> pd.DataFrame:
    """`table` with a model's answer for each of its rows."""
    rows = list(map(_row, track(assessments, "Scoring", len(table))))
    answers = pd.DataFrame(rows, table.index, [*ANSWERED, EMBEDDING, FACTS])
    return table.assign(**answers, **{SEEN: seen_by(card, table)})


def seen_by(card: ModelCard, table: pd.DataFrame) -> pd.Series:
    return among(table["speaker"].map(speaker_mark), pd.Series(card.seen_speakers, dtype=str))


def _row(assessment: Assessment) -> dict[str, Any]:
    answer, embedding, facts, _ = assessment
    beside = {EMBEDDING: embedding, FACTS: facts.model_dump() if facts else None}
    if isinstance(answer, Failure):
        return beside | {"verdict": "inconclusive", "reason": answer.error.code, "proposals": []}
    proposals = [(each.score, each.start, each.end) for each in answer.segments]
    return beside | dict(answer) | {"verdict": answer.label, "proposals": proposals}


def summarise(verdicts: pd.DataFrame, settings: CalibrationSettings) -> Evaluation:
    unnamed = verdicts["speaker"].str.startswith(UNNAMED)
    return Evaluation(
        split_by="clip" if verdicts[SEEN].any() else "speaker",
        speakers=verdicts["speaker"][~unnamed].nunique(),
        unnamed_speakers=int(unnamed.sum()),
        forged=int((verdicts["source"] == FORGE_SOURCE).sum()),
        overall=figures(verdicts, settings),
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


def slice_members(verdicts: pd.DataFrame, min_reals: int) -> Iterator[tuple[str, str, Flags]]:
    """Each value of each descriptive column, and which rows are judged for it.

    A value with fewer real videos of its own, as a method has, is set against all of them.
    """
    real = (verdicts["label"] == "real").to_numpy()
    streams = zip(verdicts["video_label"].tolist(), verdicts["audio_label"].tolist(), strict=True)
    stream = pd.Series([FAKE_STREAM.get(pair, "") for pair in streams], verdicts.index)
    for column, values in verdicts.assign(**{"fake stream": stream.mask(real, "")}).items():
        if column in NOT_SLICES or str(column).startswith("_"):
            continue
        codes, distinct = pd.factorize(values, sort=True, use_na_sentinel=False)
        wanted = len(distinct) <= MAX_SLICE_VALUES or column in OPEN_ENDED
        commonest = np.argsort(-np.bincount(codes), kind="stable")[:MAX_OPEN_ENDED]
        for code in np.sort(commonest) if wanted and len(distinct) > 1 else ():
            members = codes == code
            if value := distinct[code]:
                alone = (members & real).sum() >= min_reals
                yield str(column), value, members if alone else members | real


def slices(
    verdicts: pd.DataFrame,
    settings: CalibrationSettings,
    min_reals: int = 1,
    intervals: bool = True,
) -> Slices:
    """A column with over `MAX_SLICE_VALUES` gets no intervals."""
    found: Slices = {}
    narrow = verdicts[COLUMNS]
    many = {name for name in OPEN_ENDED if verdicts[name].nunique() > MAX_SLICE_VALUES}
    for column, value, members in slice_members(verdicts, min_reals):
        result = figures(narrow[members], settings, intervals and column not in many)
        found.setdefault(column, {})[value] = result
    return found
