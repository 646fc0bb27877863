"""A picture of what stage 1 rebuilds: the original, what was left visible, and the result."""

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from liptell.detectors.avff.config import PATCH, SLICES, TUBE, Input

TILE = 112
GREY = 128

Streams = tuple[Tensor, Tensor]


def illustration(
    shape: Input, frames: NDArray[np.uint8], patches: Streams, masks: Streams, rebuilt: Streams
) -> NDArray[np.uint8]:
    """Three rows of faces, one a slice, over three rows of spectrogram, for a batch of one."""
    audio, video = (
        torch.cat([whole, whole.masked_scatter(mask[..., None, None], guess.float())]).cpu()
        for whole, mask, guess in zip(patches, masks, rebuilt, strict=True)
    )
    faces, spectra = _faces(shape, frames, video), _spectra(shape, audio)
    rows = []
    for (original, result), mask in ((faces, masks[1]), (spectra, masks[0])):
        visible = original.copy()
        visible[:, mask[0].cpu().numpy().repeat(TILE)] = GREY
        rows += [original, visible, result]
    return np.pad(np.concatenate(rows), [(0, 12), (0, 0), (0, 0)], constant_values=255)


def _faces(shape: Input, frames: NDArray[np.uint8], patches: Tensor) -> list[NDArray[np.uint8]]:
    side = shape.size // PATCH
    cells = patches.view(2, -1, side, side, TUBE, PATCH, PATCH, 3)
    original, rebuilt = cells.permute(0, 1, 4, 2, 5, 3, 6, 7).reshape(2, *frames.shape).numpy()
    # Patches are the frames less an offset, over a scale. Both can be read off the original.
    scale = frames.std(0).sum() / max(original.std(0).sum(), 1e-6)
    result = (frames + (rebuilt - original) * scale).clip(0, 255).astype(np.uint8)
    return [
        _fit(np.hstack(list(each[:: shape.frames // SLICES])), TILE) for each in (frames, result)
    ]


def _spectra(shape: Input, patches: Tensor) -> list[NDArray[np.uint8]]:
    cells = patches.view(2, *shape.audio_grid, PATCH, PATCH).transpose(2, 3)
    levels = cells.reshape(2, shape.audio_steps, shape.mels).mT.flip(1).numpy()
    shades = np.interp(levels, [levels[0].min(), levels[0].max()], [0, 255]).astype(np.uint8)
    coloured = (cv2.applyColorMap(shade, cv2.COLORMAP_MAGMA)[..., ::-1] for shade in shades)
    return [_fit(picture, TILE // 2) for picture in coloured]


def _fit(picture: NDArray[np.generic], height: int) -> NDArray[np.uint8]:
    return np.asarray(cv2.resize(np.asarray(picture, np.uint8), (SLICES * TILE, height)), np.uint8)
