"""Intervals that resample speakers, since one speaker's videos are not independent."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from liptell.core.schema import Record
from liptell.metrics.ranking import auc

RESAMPLES = 1000


class Estimate(Record):
    """With a 95% interval; all None if a class is missing."""

    auc: float | None = None
    low: float | None = None
    high: float | None = None


def auc_estimate(parts: Sequence[pd.DataFrame], column: str) -> Estimate:
    """The mean over `parts` of the AUC of `column`."""
    rng = np.random.default_rng(0)
    draws = np.full((len(parts), 1 + RESAMPLES), np.nan)
    for part, row in zip(parts, draws, strict=True):
        scores, fake = part[column].to_numpy(), (part["label"] == "fake").to_numpy()
        groups = list(part.groupby("speaker").indices.values())
        for i in range(len(row) if len(set(fake)) == 2 else 0):
            chosen = rng.integers(len(groups), size=len(groups)) if i else range(len(groups))
            rows = np.concatenate([groups[group] for group in chosen])
            if len(set(fake[rows])) == 2:
                row[i] = auc(scores[rows][fake[rows]], scores[rows][~fake[rows]])
    means = draws.mean(0)
    if np.isnan(means[0]):
        return Estimate()
    low, high = np.nanpercentile(means, [2.5, 97.5])
    return Estimate(auc=means[0], low=low, high=high)
