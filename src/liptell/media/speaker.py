"""Which of several faces is speaking: the one whose mouth opens as the voice grows louder."""

from collections.abc import Sequence
from itertools import pairwise

import cv2
import numpy as np
from numpy.typing import NDArray

from liptell.media.faces import Faces
from liptell.media.picture import Picture
from liptell.media.speech import BLOCK_SECONDS, band_levels
from liptell.media.track import STEPS_PER_KEY, STEPS_PER_SECOND, Sighting

SIDE = 48
LOWER_LIP, NOSE = np.s_[37:46, 16:32], np.s_[22:33, 16:32]
BRISK_LIPS, BRISK_DECIBELS = 0.3, 4
"""In pixels of `SIDE`, and in decibels, a step. Faster changes count for little more."""
OPEN_MOUTH_HERTZ = 800, 3000
"""Lower sounds, such as an m, are loud with the lips shut."""
VOICE_RANGE_DB = 30
MOVEMENT_WEIGHT = 0.3
"""Of merely moving during speech. It finds the speaker of a dubbed video among listeners."""
SWITCH_COST = 3.0
"""About what a second of speech earns."""


def lip_speeds(pictures: Sequence[Picture], face: Faces) -> NDArray[np.float32]:
    """Between each picture and the next, how fast the lower lip drops from the nose: -1 to 1."""
    patches = (
        cv2.resize(picture.glimpse(face, 2 * SIDE, planes=1)[0], (SIDE, SIDE))
        for picture in pictures
    )
    flow, speeds = np.zeros((SIDE, SIDE, 2), np.float32), []
    for pair in pairwise(patches):
        down = cv2.calcOpticalFlowFarneback(*pair, flow, 0.5, 1, 7, 2, 5, 1.1, 0)[..., 1]
        speeds.append(down[LOWER_LIP].mean() - down[NOSE].mean())
    return np.asarray(np.tanh(np.array(speeds) / BRISK_LIPS), np.float32)


def choose_speakers(sightings: Sequence[Sequence[Sighting]], audio: NDArray[np.int16]) -> list[int]:
    """At each key, the number of the sighting to examine: the best path, by Viterbi's method.

    Where nothing tells the faces apart, that is the first.
    """
    if all(seen.lips is None for key in sightings for seen in key):
        return [0] * len(sightings)
    rise, loudness = _voice(audio, len(sightings))
    totals, origins = np.zeros(1), []
    for key, (before, now) in enumerate(pairwise([[], *sightings])):
        costs = np.zeros((len(totals), max(len(now), 1)))
        if before and now and not now[0].after_cut:
            costs += [[SWITCH_COST * (not new.continues(old)) for new in now] for old in before]
        reached = totals[:, None] - costs
        origins.append(reached.argmax(0))
        totals = reached.max(0)
        for i, seen in enumerate(now):
            if seen.lips is not None:
                moving = np.abs(seen.lips) @ loudness[key]
                totals[i] += seen.lips @ rise[key] + MOVEMENT_WEIGHT * moving
    path = [int(totals.argmax())]
    for origin in origins[:0:-1]:
        path.append(int(origin[path[-1]]))
    return path[::-1]


def _voice(audio: NDArray[np.int16], keys: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """(keys, steps) twice: how the voice rose at the steps up to each key, and how loud it was."""
    times = np.arange(-STEPS_PER_KEY, (keys - 1) * STEPS_PER_KEY + 1) / STEPS_PER_SECOND
    blocks = band_levels(audio, OPEN_MOUTH_HERTZ)
    levels = np.interp(times + BLOCK_SECONDS / 2, np.arange(len(blocks)) * BLOCK_SECONDS, blocks)
    levels = (levels - np.percentile(levels, 95) + VOICE_RANGE_DB).clip(0)
    levels -= levels.min()
    rise = np.tanh(np.diff(levels) / BRISK_DECIBELS)
    return rise.reshape(keys, -1), levels[1:].reshape(keys, -1) / VOICE_RANGE_DB
