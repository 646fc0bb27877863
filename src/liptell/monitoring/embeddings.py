"""Embeddings as a few numbers, which are then watched like any other."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from liptell.monitoring.signals import EMBEDDING, EMBEDDING_SIGNALS


def with_embedding_signals(
    reference: pd.DataFrame, window: pd.DataFrame
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Both tables with `EMBEDDING_SIGNALS`, which are missing where nothing was examined."""
    old, new = reference[EMBEDDING].dropna(), window[EMBEDDING].dropna()
    numbers = np.full((len(old) + len(new), len(EMBEDDING_SIGNALS)), np.nan)
    if len(old) > 1 and len(new):
        both, speakers = np.stack([*old, *new]), reference["speaker"][old.index]
        numbers = np.column_stack([_unfamiliarity(both, speakers), _axes(both)])
    names = list(EMBEDDING_SIGNALS)
    return (
        reference.join(pd.DataFrame(numbers[: len(old)], old.index, names)),
        window.join(pd.DataFrame(numbers[len(old) :], new.index, names)),
    )


def _unfamiliarity(both: NDArray[np.float64], speakers: pd.Series) -> NDArray[np.float64]:
    """The distance to the nearest of the reference's videos, which come first in `both`.

    Traffic brings new people, so the reference's own videos look only at other speakers'.
    """
    size = len(speakers)
    groups = pd.factorize(speakers)[0] if speakers.nunique() > 1 else np.arange(size)
    distances = cdist(both, both[:size])
    distances[:size][groups[:, None] == groups] = np.inf
    nearest = distances.min(1)
    return np.asarray(nearest / (np.median(nearest[:size]) + 1e-9))


def _axes(both: NDArray[np.float64]) -> NDArray[np.float64]:
    """The first two principal components, in standard deviations.

    Found on both tables together, they turn towards a shift, and favour neither without one.
    """
    components = np.linalg.svd(both - both.mean(0), full_matrices=False)[0]
    return np.asarray(components[:, :2] * np.sqrt(len(both)))
