"""AP at an IoU and AR at a number of proposals, as LAV-DF and AV-Deepfake1M define them.

Unlike their scorers, this counts the area before the first proposal, and videos with none.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

AP_IOUS = (0.5, 0.75, 0.9, 0.95)
AR_COUNTS = (5, 10, 20, 30, 50, 100)
AR_IOUS = np.linspace(0.5, 0.95, 10)

Proposal = tuple[float, float, float]
"""A score, a start and an end."""
Video = tuple[Sequence[Proposal], Sequence[tuple[float, float]]]
"""What was proposed, and what is truly fake."""


def localisation(videos: Sequence[Video]) -> dict[str, float]:
    """Over all of the videos, real ones too. At least one must have a fake segment."""
    ranked = [sorted(proposals, reverse=True) for proposals, _ in videos]
    overlaps = [
        _ious(proposals, truth) for proposals, (_, truth) in zip(ranked, videos, strict=True)
    ]
    total = sum(len(truth) for _, truth in videos)
    order = np.argsort([-score for proposals in ranked for score, _, _ in proposals], kind="stable")
    result = {}
    for threshold in AP_IOUS:
        hits = np.array([hit for each in overlaps for hit in _match(each, threshold)], bool)[order]
        precision = hits.cumsum() / np.arange(1, len(hits) + 1)
        envelope = np.maximum.accumulate(precision[::-1])[::-1]
        result[f"ap_{round(100 * threshold)}"] = float(envelope[hits].sum() / total)
    for count in AR_COUNTS:
        best = np.concatenate([each[:count].max(0, initial=0) for each in overlaps])
        result[f"ar_{count}"] = float((best[:, None] > AR_IOUS).mean())
    return result


def _ious(
    proposals: Sequence[Proposal], truth: Sequence[tuple[float, float]]
) -> NDArray[np.float64]:
    """(proposals, true segments)."""
    a, b = np.reshape(proposals, (-1, 1, 3))[..., 1:], np.reshape(truth, (1, -1, 2))
    shared = np.minimum(a[..., 1], b[..., 1]) - np.maximum(a[..., 0], b[..., 0])
    extent = np.maximum(a[..., 1], b[..., 1]) - np.minimum(a[..., 0], b[..., 0])
    return np.asarray(shared.clip(0) / extent, np.float64)


def _match(overlaps: NDArray[np.float64], threshold: float) -> list[bool]:
    """For each proposal, best first: whether it finds a true segment that none has found yet."""
    free, hits = np.ones(overlaps.shape[1], bool), []
    for row in overlaps:
        hits.append(bool((row * free).max(initial=0) > threshold))
        if hits[-1]:
            free[(row * free).argmax()] = False
    return hits
