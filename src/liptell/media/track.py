"""A steady track of one face, from a few detections a second."""

from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from liptell.clips.clip import Span
from liptell.clips.spec import FRAMING, Region
from liptell.media.faces import FaceFinder, Faces, shared_area
from liptell.media.picture import Boxes, Picture

KEYS_PER_SECOND = 5
SEARCH_EVERY = 10
"""Keys between searches of the whole picture while a face is being followed."""
REACH = 3
"""Keys on either side of an interval that its boxes are smoothed over."""
POSITION_SIGMA, SIZE_SIGMA = 0.8, 2.0
"""Of the smoothing, in keys. A head moves quickly, but changes its size slowly."""
SAME_FACE = 0.35
RIVAL_SIZE = 0.5
"""A second face counts if it is at least this share of the followed one's height."""


class Tracker:
    """Follows the largest face until it is lost, then the largest again.

    Key `k` is the picture at `k / KEYS_PER_SECOND`; interval `k` runs from there to the next key.
    """

    def __init__(self, finder: FaceFinder) -> None:
        self._finder = finder
        self._boxes: list[Faces | None] = []
        self._tracks: list[int] = []  # for each key, the key at which its track began
        self.saw_several_faces = False

    def __len__(self) -> int:
        return len(self._boxes)

    def observe(self, picture: Picture | None) -> None:
        """Take the next key; None if there is no picture to look at."""
        before = self._boxes[-1] if self._boxes else None
        box = self._finder.follow(picture, before) if picture and before is not None else None
        if picture and (box is None or len(self) % SEARCH_EVERY == 0):
            faces = self._finder.search(picture)
            if box is None and len(faces):
                nearness = np.zeros(len(faces)) if before is None else shared_area(before, faces)
                best = faces[nearness.argmax() if nearness.max() > SAME_FACE else 0]
                # A second look puts the box where following it will keep it.
                settled = self._finder.follow(picture, best)
                box = best if settled is None else settled
            if box is not None:
                others = faces[shared_area(box, faces) < 0.1]
                heights = others[:, 3] - others[:, 1]
                self.saw_several_faces |= bool((heights > RIVAL_SIZE * (box[3] - box[1])).any())
        goes_on = box is not None and before is not None and shared_area(before, box) > SAME_FACE
        self._tracks.append(self._tracks[-1] if goes_on else len(self))
        self._boxes.append(box)

    def holds(self, interval: int) -> bool:
        """Whether the same face is at both ends of an interval. The last has only one end."""
        following = min(interval + 1, len(self) - 1)
        return self._boxes[interval] is not None and self._tracks[following] <= interval

    def boxes(self, interval: int, times: NDArray[np.float64], region: Region) -> Boxes:
        """Squares round a region of the face, at times within an interval that `holds`."""
        near = range(max(interval - REACH + 1, 0), min(interval + REACH + 1, len(self)))
        keys = [key for key in near if self._tracks[key] == self._tracks[interval]]
        boxes = np.array([self._boxes[key] for key in keys])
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
        held = (interval for interval in range(len(self)) if self.holds(interval))
        runs = (list(run) for _, run in groupby(held, self._tracks.__getitem__))
        return [
            (run[0] / KEYS_PER_SECOND, min((run[-1] + 1) / KEYS_PER_SECOND, duration))
            for run in runs
        ]
