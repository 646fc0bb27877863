"""A steady track of one face at a time, from a few sightings a second."""

from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from liptell.clips.clip import Span
from liptell.clips.spec import FRAMING, Region
from liptell.media.faces import Faces, shared_area
from liptell.media.picture import Boxes

KEYS_PER_SECOND = 5
STEPS_PER_KEY = 5
"""Between two keys, cuts and lips are looked at this many times."""
STEPS_PER_SECOND = KEYS_PER_SECOND * STEPS_PER_KEY
REACH = 3
"""Keys on either side of an interval that its boxes are smoothed over."""
POSITION_SIGMA, SIZE_SIGMA = 0.8, 2.0
"""Of the smoothing, in keys. A head moves quickly, but changes its size slowly."""
SAME_FACE = 0.35
MAX_STILL_SECONDS = 1.0
"""A face that does not change for longer is a photograph, or a stalled video."""


class Sighting(NamedTuple):
    """A face at a key, and what it has done since the key before."""

    face: Faces
    after_cut: bool = False
    moved: bool = True
    lips: NDArray[np.float32] | None = None
    """How fast the mouth opened at each step. It is measured only where there is a choice."""

    def continues(self, earlier: Sighting) -> bool:
        return not self.after_cut and bool(shared_area(earlier.face, self.face) > SAME_FACE)


class Track:
    """Key `k` is the picture at `k / KEYS_PER_SECOND`; interval `k` runs to the next key."""

    def __init__(self, sightings: Iterable[Sighting | None] = ()) -> None:
        self._sightings: list[Sighting | None] = []
        self._starts: list[int] = []  # for each key, the key since which its face has been held
        for sighting in sightings:
            self.append(sighting)

    def __len__(self) -> int:
        return len(self._sightings)

    def append(self, sighting: Sighting | None) -> None:
        before = self._sightings[-1] if self._sightings else None
        goes_on = sighting and before and sighting.continues(before)
        self._starts.append(self._starts[-1] if goes_on else len(self))
        self._sightings.append(sighting)

    def holds(self, interval: int) -> bool:
        """Whether the same face is at both ends of an interval. The last has only one end."""
        following = min(interval + 1, len(self) - 1)
        return self._sightings[interval] is not None and self._starts[following] <= interval

    def boxes(self, interval: int, times: NDArray[np.float64], region: Region) -> Boxes:
        """Squares round a region of the face, at times within an interval that `holds`."""
        near = range(max(interval - REACH + 1, 0), min(interval + REACH + 1, len(self)))
        keys = [key for key in near if self._starts[key] == self._starts[interval]]
        boxes = np.array([seen.face for key in keys if (seen := self._sightings[key])])
        distances = times[:, None] * KEYS_PER_SECOND - np.array(keys)

        def smooth(values: NDArray[np.float64], sigma: float) -> NDArray[np.float64]:
            # Tapered to nothing at the edge of reach, so that a box never jumps between intervals.
            weights = np.exp(-0.5 * (distances / sigma) ** 2) * (REACH - np.abs(distances))
            mean: NDArray[np.float64] = weights @ values / weights.sum(1, keepdims=True)
            return mean

        middles = (boxes[:, :2] + boxes[:, 2:4]) / 2
        heights = smooth(boxes[:, 3:4] - boxes[:, 1:2], SIZE_SIGMA)
        centres = smooth(middles, POSITION_SIGMA)
        if region == "mouth":  # smoothed slowly, so that the crop follows the head and not the lips
            centres += smooth(boxes[:, 4:] - middles, SIZE_SIGMA)
        centres[:, 1:] += FRAMING[region].drop * heights
        half = FRAMING[region].side * heights / 2
        return np.hstack([centres - half, centres + half])

    def spans(self, duration: float) -> list[Span]:
        """The stretches in each of which one living face is held."""
        still = self._still_intervals()
        held = [i for i in range(len(self)) if self.holds(i) and i not in still]
        # Whatever parts two faces leaves an interval between them that is not held.
        runs = np.split(held, np.flatnonzero(np.diff(held) > 1) + 1) if held else []
        return [
            (int(run[0]) / KEYS_PER_SECOND, min(int(run[-1] + 1) / KEYS_PER_SECOND, duration))
            for run in runs
        ]

    @property
    def has_stills(self) -> bool:
        return bool(self._still_intervals())

    def _still_intervals(self) -> set[int]:
        unmoved = [seen is not None and not seen.moved for seen in self._sightings[1:]]
        runs = (
            list(run) for still, run in groupby(range(len(unmoved)), unmoved.__getitem__) if still
        )
        return {i for run in runs if len(run) > MAX_STILL_SECONDS * KEYS_PER_SECOND for i in run}
