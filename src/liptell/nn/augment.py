"""Augmentation of whole batches on their device. Nothing here moves either stream in time."""

import torch
from torch import Tensor

from liptell.nn.ranks import own, whole
from liptell.nn.spectrogram import level


def augment_video(video: Tensor) -> Tensor:
    """Flip and grey each of (batch, frames, height, width, 3) uint8 with a chance of one half."""
    lots = own(torch.rand(2, whole(len(video)), 1, 1, 1, 1, device=video.device), 1)
    flip, grey = lots < 0.5
    # Picking out only the chosen ones would make the processor wait for a GPU.
    video = torch.where(flip, video.flip(3), video)
    red, green, blue = video.split(1, -1)
    luma = (0.299 * red).add_(green, alpha=0.587).add_(blue, alpha=0.114)
    return torch.where(grey, luma.round_().byte(), video)


def augment_audio(audio: Tensor) -> Tensor:
    """Add white noise, 20 to 60 dB under the signal, to each of (batch, samples)."""
    audio, batch = audio.float(), whole(len(audio))
    decibels = 20 + 40 * own(torch.rand(batch, 1, device=audio.device))
    noise = own(torch.randn(batch, audio.shape[1], device=audio.device))
    return audio + noise * level(audio) * 10 ** (-decibels / 20)
