"""Scores over time, for people to look at."""

import math
from typing import Self

import numpy as np

from liptell.bundle import Calibration
from liptell.core.schema import Published
from liptell.family.evidence import RATE, Evidence, Modality

MAX_POINTS = 1500


class Timeline(Published):
    """Each moment alone, on the scale of `score`. A high one makes no fake unless it lasts."""

    step: float
    """The seconds from one point to the next."""
    scores: dict[Modality, list[float | None]]
    """The highest score during each step; null where nothing was examined."""

    @classmethod
    def of(cls, evidence: Evidence, calibration: Calibration) -> Self:
        length = max(len(trace.timeline) for trace in evidence.traces.values())
        stride = math.ceil(length / MAX_POINTS)
        scores = {
            modality: [
                None if math.isnan(logit) else round(calibration.probability(logit), 3)
                for logit in np.fmax.reduceat(trace.timeline, range(0, length, stride))
            ]
            for modality, trace in evidence.traces.items()
        }
        return cls(step=stride / RATE, scores=scores)
