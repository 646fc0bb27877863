"""How the picture changes around a face: not at all in a photograph, all at once at a cut."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from liptell.media.faces import Faces
from liptell.media.picture import Picture

SIDE = 32
HEAD = 1.8
"""In heights of the face. With the hair and the shoulders in view, a face swap's flicker is too
small a part to pass for a cut."""
MIN_MOVING_SAMPLES = 4
MIN_MOVEMENT = 4
"""In 8-bit steps. A codec refining a still changes less."""
MIN_CUT = 22
"""In 8-bit steps: the mean change of Y, U and V, added up."""
CUT_CONTRAST = 3.5

Change = NDArray[np.float32]
"""(3, SIDE, SIDE): how far samples of Y, U and V differ between two pictures."""


def change(first: Picture, second: Picture, face: Faces) -> Change:
    centre, half = (face[:2] + face[2:4]) / 2, HEAD * (face[3] - face[1]) / 2
    head = np.concatenate([centre - half, centre + half])
    return abs(second.glimpse(head, SIDE) - first.glimpse(head, SIDE))


def is_movement(difference: Change) -> bool:
    return int(np.count_nonzero(difference[0] > MIN_MOVEMENT)) >= MIN_MOVING_SAMPLES


def is_great(difference: Change) -> bool:
    return _amount(difference) > MIN_CUT


def has_cut(pictures: Sequence[Picture], steps: int, face: Faces) -> bool:
    """Whether one of the last `steps` between evenly timed pictures is great, and dwarfs the rest.

    Movement, however fast, changes the frames around it too.
    """
    fresh = [i for i, picture in enumerate(pictures) if not i or picture is not pictures[i - 1]]
    if len(fresh) < 3:
        return False
    amounts = np.array(
        [_amount(change(pictures[i], pictures[j], face)) for i, j in pairwise(fresh)]
    )
    rates = amounts / np.diff(fresh)  # more happens while frames are being dropped
    *_, second, first = rates.argsort()
    is_recent = fresh[first + 1] >= len(pictures) - steps
    return bool(
        is_recent and amounts[first] > MIN_CUT and rates[first] > CUT_CONTRAST * rates[second]
    )


def _amount(difference: Change) -> float:
    return float(difference.sum()) / SIDE**2
