"""Intervals that count speakers, since one speaker's videos are not independent."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import betaincinv

RESAMPLES = 1000
MIN_RESAMPLES = 200
"""For sets so large that their intervals are narrow anyway."""
WEIGHTS_IN_ALL, WEIGHTS_AT_ONCE = 10_000_000, 1_000_000

Weights = NDArray[np.float64]
"""(weightings, videos)."""
Draws = NDArray[np.float64]
"""A figure on the videos as they are, then on each resample. NaN where it has no meaning."""
Interval = tuple[float, float]
Flags = NDArray[np.bool_]


def resampled(
    measure: Callable[[Weights], dict[str, NDArray[np.float64]]], speakers: pd.Series, seed: int = 0
) -> dict[str, Draws]:
    """The same `speakers` always give the same resamples, so two models' draws come in pairs."""
    groups = _groups(speakers)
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


def share_interval(of: Flags, among: Flags, speakers: pd.Series) -> Interval:
    """The 95% interval of a share. With one video a speaker, it is Clopper and Pearson's.

    Resampling would not do: it cannot draw a kind of speaker that the set happens to lack, and so
    is far too sure of a rare event such as a false alarm.
    """
    groups = pd.factorize(_groups(speakers)[among])[0]
    hits, sizes = (np.bincount(groups, each[among]).astype(float) for each in (of, among))
    return 1 - _upper_end(sizes - hits, sizes), _upper_end(hits, sizes)


def _upper_end(hits: NDArray[np.float64], sizes: NDArray[np.float64]) -> float:
    """Of a beta distribution fitted to these speakers and one more, whose videos are all hits."""
    if (hits == sizes).all():
        return 1.0
    hits, sizes = np.append(hits, sizes.mean()), np.append(sizes, sizes.mean())
    share, count = hits.sum() / sizes.sum(), len(sizes)
    variance = np.square((hits - share * sizes) / sizes.sum()).sum() * count / (count + 1)
    evidence = share * (1 - share) / variance - 1
    return float(betaincinv(evidence * share, evidence * (1 - share), 0.975))


def _groups(speakers: pd.Series) -> NDArray[np.intp]:
    """Each video's speaker, as a number. If there is only one, each video counts by itself."""
    return pd.factorize(speakers)[0] if speakers.nunique() > 1 else np.arange(len(speakers))
