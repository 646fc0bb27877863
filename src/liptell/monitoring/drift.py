"""Whether a signal has moved: one test for numbers, categories and errors alike.

Each signal is put as claims about a video, such as "the bit rate is 200 kb/s or less". The signal
has moved if some claim is true of a far greater share of the window than of the reference. So the
test is as sensitive to a rare thing appearing as to a common one shifting, and says what it found.
"""

import math
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field
from scipy.special import ndtri

from liptell.core.schema import Record
from liptell.monitoring.signals import ALL_SIGNALS, Group, Signal

CHANCE = 0.001
"""That one signal moves by luck, at most."""
MAX_RETURNS = 5
"""No one knows who speaks in traffic. Each is taken to send as many videos as the reference has
of a speaker, up to this: a data set may have hundreds, and then no window could show anything."""
MIN_VALUES = 10
MAX_CATEGORIES = 10
DECILES = np.linspace(0, 1, 11)

Flags = NDArray[np.bool_]


class Finding(Record):
    signal: str
    group: Group
    effect: float
    """Cohen's h between the two shares: 0.2 is small, 0.5 medium and 0.8 large."""
    limit: float
    moved: bool
    words: str
    rows: tuple[int, ...] = Field((), exclude=True)
    """Those of the window that the words are true of."""


def compare(reference: pd.DataFrame, window: pd.DataFrame, min_effect: float) -> list[Finding]:
    """Of each signal that both have values enough of."""
    found = (judge(name, reference, window, min_effect) for name in ALL_SIGNALS if name in window)
    return [finding for finding in found if finding]


def judge(
    name: str, reference: pd.DataFrame, window: pd.DataFrame, min_effect: float
) -> Finding | None:
    """A move must be beyond luck, and at least `min_effect` however many videos there are."""
    signal, old, new = ALL_SIGNALS[name], reference[name].dropna(), window[name].dropna()
    if min(len(old), len(new)) < MIN_VALUES:
        return None
    make_claims = _about_numbers if signal.step else _about_categories
    claims = make_claims(signal, np.concatenate([old, new]), len(old))
    before, now = np.split(np.array(list(claims.values())), [len(old)], axis=1)
    speakers = pd.factorize(reference["speaker"][old.index])[0]
    sizes, likeness = np.bincount(speakers), _likeness(before, speakers)
    # How many independent videos each side is worth.
    weights = 1 / (1 + (sizes[speakers] - 1) * likeness)
    old_worth = weights.sum()
    new_worth = len(new) / (1 + (min(sizes.mean(), MAX_RETURNS) - 1) * likeness)
    # A speaker with many videos may be as common in traffic, or absent. Neither is a move.
    expected = np.maximum(before.mean(1), before @ weights / old_worth)
    effects = _angle(now.mean(1), new_worth) - _angle(expected, old_worth)
    best = int(effects.round(6).argmax())
    luck = -ndtri(CHANCE / len(claims)) * math.sqrt(1 / old_worth + 1 / new_worth)
    effect, limit, claim = max(effects[best], 0), max(luck, min_effect), list(claims)[best]
    share, usual = now[best].mean(), before[best].mean()
    words = f"{claim[0].upper()}{claim[1:]} in {share:.0%} of {len(new)} videos, "
    words += f"against {usual:.0%} in the reference."
    if signal.step and not signal.rise and usual < 0.5 < share:
        first, last = (round(each.median() / signal.step) * signal.step for each in (old, new))
        words += f" The median went from {first:g} to {last:g}{signal.unit}."
    return Finding(
        signal=name,
        group=signal.group,
        effect=round(effect, 3),
        limit=round(limit, 3),
        moved=effect > limit,
        words=words,
        rows=tuple(new.index[now[best]]),
    )


def _about_numbers(signal: Signal, values: NDArray[Any], old: int) -> dict[str, Flags]:
    """`values` are the reference's `old` ones, and then the window's."""
    assert signal.step
    steps = (values / signal.step).round()
    parts = (np.quantile(part, DECILES, method="nearest") for part in np.split(steps, [old]))
    claims = {}
    for cut in np.union1d(*parts):
        amount = f"{cut * signal.step + 0:g}{signal.unit}"  # the sum turns -0 into 0
        if signal.rise:
            claims[signal.rise.format(amount)] = steps >= max(cut, 1)
        else:
            claims[f"{signal.title} is {amount} or less"] = steps <= cut
            claims[f"{signal.title} is {amount} or more"] = steps >= cut
    return claims


def _about_categories(signal: Signal, values: NDArray[Any], old: int) -> dict[str, Flags]:
    counts = (pd.Series(part).value_counts() for part in np.split(values, [old]))
    common = sorted({value for each in counts for value in each.index[:MAX_CATEGORIES]})
    claims = {f"{signal.title} is {value}": values == value for value in common}
    return claims | {f"{signal.title} is not {value}": values != value for value in common}


def _likeness(answers: Flags, speakers: NDArray[np.intp]) -> float:
    """How far (claims, videos) go with the speaker: 0 for not at all, 1 as a camera does."""
    sizes, total = np.bincount(speakers), answers.var(1, ddof=1).sum()
    if not total or len(sizes) in (1, len(speakers)):
        return 0
    sums = np.array([np.bincount(speakers, row) for row in answers])
    within = (sums - sums**2 / sizes).sum() / (len(speakers) - len(sizes))
    return float(max(1 - within / total, 0))


def _angle(share: NDArray[np.float64], videos: float) -> NDArray[np.float64]:
    """Anscombe's transform, after which any share has a variance of about 1 / `videos`."""
    return np.asarray(2 * np.arcsin(np.sqrt((share * videos + 3 / 8) / (videos + 3 / 4))))
