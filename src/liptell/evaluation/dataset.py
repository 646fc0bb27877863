"""Evaluating a model on any labelled set of files."""

import pandas as pd

from liptell.bundle import speaker_mark
from liptell.core.errors import LiptellError
from liptell.evaluation.results import tabulate
from liptell.inference.detector import Detector


def score_dataset(
    detector: Detector, table: pd.DataFrame, include_seen: bool
) -> tuple[pd.DataFrame, int]:
    """The verdicts, and how many of the set's videos are of speakers that the model has seen."""
    seen = table["speaker"].map(speaker_mark).isin(detector.card.seen_speakers)
    if not include_seen:
        if seen.all():
            raise LiptellError(
                "The model was trained or tuned on every speaker in this set, so figures on it "
                "would flatter the model. Pass --include-seen to have them anyway."
            )
        table = table[~seen]
    return tabulate(table, detector.predict_all(list(table["path"]))), int(seen.sum())
