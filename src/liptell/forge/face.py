"""Altered faces. Each function takes (frames, size, size, 3) crops of one region of a face.

Sizes are in heights of the face, so that a method looks the same in every view.
"""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from liptell.clips.spec import FRAMING, MOUTH_BELOW_CENTRE, Region

Video = NDArray[np.uint8]
Image = NDArray[np.float32]


def regenerate_mouth(video: Video, region: Region, rng: np.random.Generator) -> Video:
    """Redraw the lower face as a lip-sync network does: small and from few numbers."""
    size, side = video.shape[1], FRAMING[region].side
    mask = _oval(size, region, rng.uniform(0.2, 0.27), rng.uniform([0.28, 0.22], [0.42, 0.32]), rng)
    small = min(max(round(side * rng.uniform(40, 110)), 8), size)
    codes, sharpen, tint = int(rng.integers(4, 16)), rng.uniform(0, 0.8), rng.normal(0, 2, 3)

    # A linear autoencoder of this clip's own mouth, which keeps its few strongest movements.
    inputs = np.array([resize(frame, small) for frame in video], np.float32).reshape(len(video), -1)
    mean = inputs.mean(0)
    weighted = (inputs - mean) * resize(mask, small).repeat(3)
    strongest = np.linalg.eigh(weighted @ weighted.T)[1][:, -codes:]
    outputs = mean + strongest @ (strongest.T @ (inputs - mean))

    drawn = []
    for frame, output in zip(video, outputs.reshape(-1, small, small, 3), strict=True):
        sharp = (
            output
            + sharpen * (output - cv2.GaussianBlur(output, (0, 0), 1))
            + tint.astype(np.float32)
        )
        drawn.append(mix(frame, resize(sharp, size), mask))
    return np.array(drawn)


def self_blend(video: Video, region: Region, rng: np.random.Generator) -> Video:
    """Blend the face with a slightly different copy of itself, as a face swap leaves it.

    The idea is from Shiohara and Yamasaki's self-blended images (CVPR 2022).
    """
    size, side = video.shape[1], FRAMING[region].side
    mask = _oval(size, region, rng.uniform(0.03, 0.1), rng.uniform([0.3, 0.36], [0.4, 0.46]), rng)
    small = min(max(round(side * rng.uniform(45, 130)), 8), size)
    gain, tint = rng.uniform(0.92, 1.08, 3).astype(np.float32), np.float32(rng.normal(0, 4))
    shift, shake, zoom = rng.normal(0, 0.012, 2), rng.uniform(0, 0.005), rng.uniform(0.97, 1.03)
    blended = []
    for frame in video:
        move = cv2.getRotationMatrix2D((size / 2, size / 2), 0, zoom)
        move[:, 2] += (shift + rng.normal(0, shake, 2)) * size / side
        copy = resize(resize(frame, small), size)
        copy = cv2.warpAffine(copy, move, (size, size), borderMode=cv2.BORDER_REPLICATE)
        blended.append(mix(frame, copy * gain + tint, mask))
    return np.array(blended)


def mix(original: Video, altered: NDArray[Any], weight: Image) -> Video:
    """One picture that is `altered` where the (size, size) `weight` is 1."""
    new = cv2.convertScaleAbs(np.maximum(altered, 0))
    return np.asarray(cv2.blendLinear(new, original, weight, 1 - weight), np.uint8)


def _oval(
    size: int, region: Region, drop: float, radii: NDArray[np.float64], rng: np.random.Generator
) -> Image:
    """A soft mask, centred `drop` below the centre of the face."""
    side, centre = FRAMING[region]
    places = ((np.arange(size) + 0.5) / size - 0.5) * side
    down = places + centre + MOUTH_BELOW_CENTRE * (region == "mouth") - drop
    reach = np.hypot(places[None] / radii[0], down[:, None] / radii[1])
    return np.asarray(((1 - reach) / rng.uniform(0.1, 0.35) + 0.5).clip(0, 1), np.float32)


def resize(image: NDArray[Any], size: int) -> NDArray[Any]:
    smaller = size < len(image)
    return cv2.resize(
        image, (size, size), interpolation=cv2.INTER_AREA if smaller else cv2.INTER_CUBIC
    )
