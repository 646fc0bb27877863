"""Intervals that resample speakers, since one speaker's videos are not independent."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

RESAMPLES = 1000
MIN_RESAMPLES = 200
"""For sets so large that their intervals are narrow anyway."""
WEIGHTS_IN_ALL, WEIGHTS_AT_ONCE = 10_000_000, 1_000_000

Weights = NDArray[np.float64]
"""(weightings, videos)."""
Draws = NDArray[np.float64]
"""A figure on the videos as they are, then on each resample. NaN where it has no meaning."""
Interval = tuple[float, float]


def resampled(
    measure: Callable[[Weights], dict[str, NDArray[np.float64]]], speakers: pd.Series, seed: int = 0
) -> dict[str, Draws]:
    """The same `speakers` always give the same resamples, so two models' draws come in pairs.

    If there is only one speaker, videos are resampled.
    """
    groups = pd.factorize(speakers)[0] if speakers.nunique() > 1 else np.arange(len(speakers))
    size, rng = groups.max() + 1, np.random.default_rng(seed)
    count = int(np.clip(WEIGHTS_IN_ALL // len(groups), MIN_RESAMPLES, RESAMPLES))
    at_once = max(WEIGHTS_AT_ONCE // len(groups), 1)
    parts = [measure(np.ones((1, len(groups))))]
    for first in range(0, count, at_once):
        times = rng.multinomial(size, np.full(size, 1 / size), min(at_once, count - first))
        parts.append(measure(times.astype(float).take(groups, 1)))
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def interval(draws: Draws, confidence: float = 0.95) -> Interval:
    low, high = np.nanquantile(draws, [(1 - confidence) / 2, (1 + confidence) / 2])
    return float(low), float(high)


def all_or_none(every: bool, count: int) -> Interval:
    """The exact interval of a share that is 1 or 0 in `count` tries. Resampling sees no doubt."""
    bound = float(0.025 ** (1 / count))
    return (bound, 1.0) if every else (0.0, 1 - bound)
