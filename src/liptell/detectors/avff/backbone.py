"""What both stages share: patches, the two encoders, and the A2V and V2A networks.

Patches and features are laid out as (batch, slices, tokens in a slice, channels), and slice `i`
of both streams covers the same time. The paper removes the background; here the crop is tight.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from liptell.clips.clip import Clip
from liptell.clips.windows import Window
from liptell.detectors.avff.config import PATCH, SLICES, TUBE, Encoders, Input
from liptell.nn.device import on_device
from liptell.nn.spectrogram import LogMel
from liptell.nn.transformer import Block, Transformer

PIXEL_CENTRE, PIXEL_SCALE = 127.5, 64
AUDIO_PATCH = PATCH * PATCH
VIDEO_PATCH = TUBE * PATCH * PATCH * 3


def cut(clip: Clip, windows: Sequence[Window]) -> dict[str, NDArray[np.generic]]:
    """The windows' sound, (windows, samples) int16, and (windows, frames, size, size, 3) RGB."""
    return {
        "audio": np.stack([window.audio(clip) for window in windows]),
        "video": np.stack([window.video(clip) for window in windows]),
    }


def audio_patches(spectrogram: Tensor) -> Tensor:
    """Cut up (batch, steps, mels), time first: otherwise a slice would be a band of frequencies."""
    batch, _, mels = spectrogram.shape
    cells = spectrogram.reshape(batch, -1, PATCH, mels // PATCH, PATCH).transpose(2, 3)
    return cells.reshape(batch, SLICES, -1, AUDIO_PATCH)


def video_patches(video: Tensor) -> Tensor:
    """Cut up (batch, frames, size, size, 3)."""
    batch, side = len(video), video.shape[2] // PATCH
    cells = video.reshape(batch, -1, TUBE, side, PATCH, side, PATCH * 3)
    return cells.permute(0, 1, 3, 5, 2, 4, 6).reshape(batch, SLICES, -1, VIDEO_PATCH)


def slice_directions(features: Tensor) -> Tensor:
    """(batch, slices, width): the mean of each slice's tokens, at unit length."""
    return functional.normalize(features.float().mean(2), dim=-1)


class CrossModal(nn.Module):
    """A2V or V2A: predicts one stream's tokens from the other's at the same time.

    It works on one slice at a time, so the weights that saw 4 slices in stage 1 serve all 8 later.
    """

    def __init__(self, tokens_in: int, tokens_out: int, width: int, heads: int) -> None:
        super().__init__()
        self.recount = nn.Linear(tokens_in, tokens_out)
        self.block = Block(width, heads)

    def forward(self, features: Tensor) -> Tensor:
        tokens = self.recount(features.flatten(0, 1).mT).mT
        predicted: Tensor = self.block(tokens).unflatten(0, features.shape[:2])
        return predicted


class Backbone(nn.Module):
    def __init__(self, shape: Input, config: Encoders) -> None:
        super().__init__()
        self.motion = config.pixels == "motion"
        self.log_mel = LogMel(shape.samples(shape.frames), shape.audio_steps, shape.mels)
        size = config.width, config.depth, config.heads
        self.audio_encoder = Transformer(AUDIO_PATCH, shape.audio_grid, *size)
        self.video_encoder = Transformer(VIDEO_PATCH, shape.video_grid, *size)
        audio, video = (math.prod(grid) // SLICES for grid in (shape.audio_grid, shape.video_grid))
        self.a2v = CrossModal(audio, video, config.width, config.heads)
        self.v2a = CrossModal(video, audio, config.width, config.heads)

    def patches(self, audio: Tensor, video: Tensor) -> tuple[Tensor, Tensor]:
        """From what `cut` gives, both streams' patches, with values of about unit size."""
        pixels = video_patches(video).float()
        if self.motion:
            tubes = pixels.view(len(video), video.shape[1] // TUBE, -1, TUBE, VIDEO_PATCH // TUBE)
            tubes.sub_(tubes.mean((1, 3), keepdim=True))
            pixels.div_(pixels.square().mean((1, 2, 3), keepdim=True).sqrt() + 1)
        else:
            pixels.sub_(PIXEL_CENTRE).div_(PIXEL_SCALE)
        return audio_patches(self.log_mel(audio)), pixels

    def forward(self, audio: Tensor, video: Tensor) -> tuple[Tensor, Tensor]:
        """From both streams' patches, the paper's features a and v."""
        a = self.audio_encoder(audio.flatten(1, 2)).unflatten(1, (SLICES, -1))
        v = self.video_encoder(video.flatten(1, 2)).unflatten(1, (SLICES, -1))
        return a, v

    def tensors(self, clip: Clip, windows: Sequence[Window]) -> tuple[Tensor, Tensor]:
        """The patches of some windows of a clip, on this module's device."""
        device = self.audio_encoder.positions.device
        return self.patches(*(on_device(x, device) for x in cut(clip, windows).values()))
