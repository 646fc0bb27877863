"""Fingerprints that survive re-encoding, rescaling and trimming.

They describe how a stream changes, not what it looks or sounds like. So two sentences of one
speaker in one studio have nothing in common.
"""

from functools import cache

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from liptell.clips.clip import Span, ticks
from liptell.clips.marks import MARK_BITS
from liptell.clips.spec import SAMPLE_RATE
from liptell.media.picture import Picture

SECONDS = 20
"""Only the beginning is described."""
MARKS = 8

FPS, SIDE, FRAMES = 25, 32, 33
SAMPLED_SIDE = 6 * SIDE
MIN_PICTURE_CHANGE = 0.15
"""In 8-bit steps, RMS. Below this, a codec's noise is most of the change."""
SKETCH = 1024

HOP, WINDOW = SAMPLE_RATE // 200, 1024
SPECTRA, HOPS_APART = 17, 8
BAND_EDGES = np.geomspace(250, 3500, 17) * WINDOW / SAMPLE_RATE
MIN_SOUND_CHANGE = 0.2
"""Silence and steady tones change less, and would be alike in every video."""

Series = NDArray[np.float32]


class Thumbnails:
    """An onlooker for `read_clip`."""

    def __init__(self) -> None:
        self._edges: list[Series] = []

    def __call__(self, shown: Span, picture: Picture) -> None:
        if count := len(ticks((shown[0], min(shown[1], SECONDS)), FPS)):
            luma = picture.planes[0]
            stride = max(min(luma.shape) // SAMPLED_SIDE, 1)
            # In two steps, because OpenCV averages quickly only by whole factors.
            even = cv2.resize(luma[::stride, ::stride], (SAMPLED_SIDE, SAMPLED_SIDE))
            small = cv2.resize(even.astype(np.float32), (SIDE, SIDE), interpolation=cv2.INTER_AREA)
            # Codecs keep the movement of edges, and let flat areas drift.
            edges = np.diff(small, axis=0).ravel() / luma.itemsize**2
            self._edges += [np.asarray(edges, np.float32)] * count

    def fingerprint(self) -> NDArray[np.uint8]:
        """A mark holds the signs of random projections of how the edges change over `FRAMES`."""
        if len(self._edges) < FRAMES + 2:
            return np.empty(0, np.uint8)
        edges = np.array(self._edges)
        changes = edges[2:] - edges[:-2]
        sizes = changes.std(1)
        changes /= sizes[:, None] + 1e-6  # or one flash would make two videos alike
        marks = []
        for middle in _landmarks(sizes, reach=FRAMES // 2, apart=2):
            around = slice(middle - FRAMES // 2, middle + FRAMES // 2 + 1, 2)
            if np.median(sizes[around]) > MIN_PICTURE_CHANGE:
                marks.append(_projected(changes[around].ravel()) > 0)
        return np.packbits(np.array(marks, bool))


def sound_fingerprint(audio: NDArray[np.int16]) -> NDArray[np.uint8]:
    """A bit says whether a band gains on the next as time goes on (Haitsma and Kalker, 2002)."""
    sound = audio[: SECONDS * SAMPLE_RATE].astype(np.float32)
    reach = SPECTRA // 2 * HOPS_APART
    if len(sound) < WINDOW + 2 * reach * HOP:
        return np.empty(0, np.uint8)
    taper, windows = np.hanning(WINDOW), sliding_window_view(sound, WINDOW)[::HOP]
    energies = np.square(sound[: len(sound) // HOP * HOP]).reshape(-1, HOP).sum(1)
    loudness = np.convolve(energies, np.hanning(WINDOW // HOP + 1), "valid")[: len(windows)]
    marks = []
    for middle in _landmarks(loudness, reach, apart=2 * HOPS_APART):
        spectra = np.fft.rfft(windows[middle - reach : middle + reach + 1 : HOPS_APART] * taper)
        bands = np.add.reduceat(np.abs(spectra) ** 2, BAND_EDGES.astype(int), axis=1)
        gains = np.diff(np.diff(np.log(bands + 1), axis=0), axis=1)
        if np.median(np.abs(gains)) > MIN_SOUND_CHANGE:
            marks.append(gains > 0)
    return np.packbits(np.array(marks, bool))


def _landmarks(strength: NDArray[np.floating], reach: int, apart: int) -> NDArray[np.intp]:
    """The `MARKS` highest peaks that have `reach` steps on both sides."""
    highest = sliding_window_view(np.pad(strength, apart), 2 * apart + 1).max(1)
    peaks = np.flatnonzero((strength == highest) & (strength > 0))
    peaks = peaks[(peaks >= reach) & (peaks < len(strength) - reach)]
    return peaks[np.argsort(-strength[peaks], kind="stable")[:MARKS]]


def _projected(values: Series) -> NDArray[np.float64]:
    """By way of a count sketch, since a full random matrix would take tens of megabytes."""
    buckets, signs, directions = _projection(len(values))
    return directions @ np.bincount(buckets, signs * values, SKETCH)


@cache
def _projection(inputs: int) -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.float64]]:
    # The legacy generator is the one whose numbers NumPy promises never to change.
    rng = np.random.RandomState(0)
    buckets, signs = rng.choice(SKETCH, inputs), rng.choice([-1, 1], inputs)
    return buckets, signs, rng.standard_normal((MARK_BITS["video"], SKETCH))
