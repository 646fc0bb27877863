"""What a network finds in a clip, and how findings over time become one logit."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from liptell.clips.clip import Span, ticks
from liptell.family.config import Aggregation

RATE = 25
"""Steps of a timeline a second."""
SHORTEST_STEPS = 5
CALIBRATED_DEVIATION = 2.0
LONG_STEPS = 10 * RATE

Modality = Literal["video", "audio", "both"]
Timeline = NDArray[np.float64]
"""A logit of fake for each step of a clip; NaN where nothing was examined."""


@dataclass(frozen=True, eq=False)
class Trace:
    """One output of a network, for the clip and over time."""

    logit: float
    timeline: Timeline


@dataclass(frozen=True, eq=False)
class Evidence:
    """Uncalibrated logits of fake."""

    logit: float
    traces: dict[Modality, Trace]
    embedding: NDArray[np.float32]
    """What the network's last layers saw, averaged over the clip. Always of one length."""


def spread(spans: Iterable[Span], logits: Iterable[float], duration: float) -> Timeline:
    """Lay the logits of spans out over time, taking the mean where spans overlap."""
    totals, counts = np.zeros((2, math.ceil(duration * RATE)))
    for span, logit in zip(spans, logits, strict=True):
        steps = ticks(span, RATE)
        totals[steps.start : steps.stop] += logit
        counts[steps.start : steps.stop] += 1
    return np.divide(totals, counts, out=np.full_like(totals, np.nan), where=counts > 0)


def trace(
    spans: Sequence[Span], logits: Sequence[float], duration: float, how: Aggregation
) -> Trace:
    timeline, mean = spread(spans, logits, duration), float(np.mean(logits))
    # A logit that is not a number must reach the caller, not pass for an unexamined step.
    return Trace(scan(timeline) if how == "scan" and math.isfinite(mean) else mean, timeline)


def scan(timeline: Timeline) -> float:
    """The evidence for the most suspicious stretch, of any length from a word to the whole clip.

    A mean would dilute a short fake in a long video, and a maximum would grow with the number of
    places looked at. So each stretch's mean logit pays for that number.
    """
    logits = timeline[~np.isnan(timeline)]
    sums = np.concatenate([[0], logits.cumsum()])
    price = price_of_looking(timeline)
    best, length = float(logits.mean()), SHORTEST_STEPS
    while length < len(logits):
        highest = float((sums[length:] - sums[:-length]).max()) / length
        best = max(best, highest - price(length))
        length *= 2
    return best


def price_of_looking(timeline: Timeline) -> Callable[[int], float]:
    """What a stretch of so many steps pays: the log of the number of places that it could be.

    That is the right price for calibrated logits. An overconfident network's swing further, and
    their highest grows faster with length, so the price rises with their spread over the clip.
    A long video also holds rarer events than the clips that set the threshold, and pays more.
    """
    logits = timeline[~np.isnan(timeline)]
    # A standard deviation, by way of medians so that a short fake does not raise it.
    deviation = 1.4826 * float(np.median(np.abs(logits - np.median(logits))))
    scale = max(1, deviation / CALIBRATED_DEVIATION)

    def price(length: int) -> float:
        places, long_places = len(logits) / length, len(logits) / max(length, LONG_STEPS)
        return scale * (math.log(places) + math.log(max(long_places, 1)) / 2)

    return price


def any_of(logits: Iterable[float]) -> float:
    """The logit of 1 - (1 - p1)(1 - p2)...: that at least one of these is fake."""
    surprise = sum(float(np.logaddexp(0, logit)) for logit in logits)
    return surprise + float(np.log(-np.expm1(-surprise) + 1e-300))
