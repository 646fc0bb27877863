"""Plain measurements of each frame. Encoders are trained to overlook what these pick up: a slight
shift of colour or sharpness, and the exact timing of lips and sound."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from liptell.detectors.probe.encoders import middle
from liptell.nn.spectrogram import LogMel

CELLS, BANDS = 4, 4
TEXTURE = CELLS**2 * (3 + 2 * BANDS)
LIPS_SIZE = (16, 24)
LIPS = math.prod(LIPS_SIZE)
MELS, STEPS_A_FRAME = 40, 4
SPECTRUM = MELS * STEPS_A_FRAME

TO_YUV = ((0.299, 0.587, 0.114), (-0.169, -0.331, 0.5), (0.5, -0.419, -0.081))


def texture(video: Tensor) -> Tensor:
    """From (frames, size, size, 3) uint8 RGB, (frames, `TEXTURE`).

    For each cell of a grid: its colour and, at each scale, how much detail it has and how much of
    that detail is new since the last frame.
    """
    yuv = ((video.float() - 128) @ torch.tensor(TO_YUV, device=video.device).T).permute(0, 3, 1, 2)
    found, luma = [functional.adaptive_avg_pool2d(yuv, CELLS)], yuv[:, :1]
    for _ in range(BANDS):
        blurred = _blur(luma)
        detail, luma = luma - blurred, functional.avg_pool2d(blurred, 2)
        new = detail.diff(dim=0)
        for band in (detail, torch.cat([new[:1], new])):
            found.append((functional.adaptive_avg_pool2d(band.abs(), CELLS) + 0.02).log())
    return torch.cat(found, dim=1).flatten(1)


def _blur(pictures: Tensor) -> Tensor:
    x = functional.pad(pictures, (2, 2, 2, 2), "replicate")
    for _ in range(2):  # along each axis in turn
        x = (
            (x[..., :-4] + x[..., 4:] + 4 * (x[..., 1:-3] + x[..., 3:-1]) + 6 * x[..., 2:-2]) / 16
        ).mT
    return x


def lips(video: Tensor) -> Tensor:
    """(frames, `LIPS`): a small grey picture of the lips, at one brightness and contrast."""
    grey = functional.adaptive_avg_pool2d(middle(video).float().mean(-1), LIPS_SIZE).flatten(1)
    return (grey - grey.mean(1, keepdim=True)) / (grey.std(1, keepdim=True) + 1)


def spectrum(audio: Tensor, frames: int) -> Tensor:
    """From the (samples,) of so many frames, (frames, `SPECTRUM`) of log-mel spectrogram."""
    log_mel = LogMel(len(audio), frames * STEPS_A_FRAME, MELS).to(audio.device)
    return torch.reshape(log_mel(audio[None]), (frames, SPECTRUM))
