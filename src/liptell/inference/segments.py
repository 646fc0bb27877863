"""Where in a video the evidence of a fake is."""

import numpy as np

from liptell.bundle import Calibration
from liptell.family.evidence import RATE, Evidence, Timeline, price_of_looking
from liptell.inference.verdict import Segment

MAX_GAP_STEPS = 3
"""A dip this short does not end a segment."""
SAME_SEGMENT = 0.5
"""Segments of two outputs that share this much of their joint extent are one, of both streams."""


def find_segments(evidence: Evidence, calibration: Calibration) -> list[Segment]:
    """The stretches that would each make the video fake; failing any, the closest."""
    peak = max(float(np.nanmax(trace.timeline)) for trace in evidence.traces.values())
    # Networks learn where a fake begins and ends at a logit of zero, wherever the threshold is.
    level = min(max(calibration.cut, 0), peak - 1)
    found: list[Segment] = []
    for modality, trace in evidence.traces.items():
        price = price_of_looking(trace.timeline)
        for start, stop in _runs(trace.timeline, level):
            steps = trace.timeline[start:stop]
            logit = float(np.nanmean(steps)) - price(int(np.isfinite(steps).sum()))
            score = calibration.probability(logit)
            found.append(
                Segment(start=start / RATE, end=stop / RATE, score=score, modality=modality)
            )
    found.sort(key=lambda segment: -segment.score)

    kept: list[Segment] = []
    for segment in [each for each in found if each.score >= calibration.threshold] or found[:1]:
        twin = next(
            (i for i, other in enumerate(kept) if _shared(segment, other) > SAME_SEGMENT), None
        )
        if twin is None:
            kept.append(segment)
        elif segment.modality != "both":
            kept[twin] = kept[twin].model_copy(update={"modality": "both"})
    return sorted(kept, key=lambda segment: segment.start)


def _runs(timeline: Timeline, level: float) -> list[tuple[int, int]]:
    above = np.flatnonzero(timeline > level)
    runs = np.split(above, np.flatnonzero(np.diff(above) > MAX_GAP_STEPS + 1) + 1)
    return [(int(run[0]), int(run[-1]) + 1) for run in runs if len(run)]


def _shared(a: Segment, b: Segment) -> float:
    return (min(a.end, b.end) - max(a.start, b.start)) / (max(a.end, b.end) - min(a.start, b.start))
