"""Which predictions a person should look at first."""

from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from liptell.core.schema import Record
from liptell.monitoring.drift import Finding
from liptell.monitoring.records import Prediction
from liptell.monitoring.signals import EMBEDDING

COUNT = 20


class Suggestion(Record):
    id: str
    label: str
    score: float
    shows: list[str]
    """The signals that have moved, and that this video is an example of."""


def worth_labelling(
    window: Sequence[Prediction],
    reference: pd.DataFrame,
    moved: Sequence[Finding],
    labelled: Collection[str],
) -> list[Suggestion]:
    """Examples of the drift, near the threshold, and unlike the reference and one another.

    A video that could not be examined in full is left out, since training would not use it.
    """
    rows = [
        row
        for row, each in enumerate(window)
        if each.score is not None and not each.reason and each.id not in labelled
    ]
    if not rows:
        return []
    chosen = [window[row] for row in rows]
    points, scores = (np.array([getattr(p, name) for p in chosen]) for name in (EMBEDDING, "score"))
    examples = Counter(row for finding in moved for row in finding.rows)
    doubt = 1 - np.abs(scores - [each.threshold for each in chosen])
    weights = doubt * [1 + examples[row] for row in rows]
    known = [*reference[EMBEDDING].dropna(), *(p.embedding for p in window if p.id in labelled)]
    gaps = cdist(points, [each for each in known if each is not None]).min(1)
    suggestions: list[Suggestion] = []
    while len(suggestions) < COUNT and (weights * gaps).any():
        best = int((weights * gaps).argmax())
        gaps = np.minimum(gaps, cdist(points, points[[best]])[:, 0])
        shows = [finding.signal for finding in moved if rows[best] in finding.rows]
        suggestions.append(
            Suggestion(
                id=chosen[best].id, label=chosen[best].label, score=scores[best], shows=shows
            )
        )
    return suggestions
