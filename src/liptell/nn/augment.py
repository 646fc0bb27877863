"""Augmentation of whole batches on their device. Nothing here moves either stream in time."""

import torch
from torch import Tensor

from liptell.nn.ranks import own, whole
from liptell.nn.spectrogram import level


def augment_video(video: Tensor) -> Tensor:
    """Flip and grey each of (batch, frames, height, width, 3) uint8 with a chance of one half."""
    flip, grey = own(torch.rand(2, whole(len(video)), device=video.device), 1) < 0.5
    video = video.clone()
    video[flip] = video[flip].flip(3)
    luma = video[grey].float() @ torch.tensor([0.299, 0.587, 0.114], device=video.device)
    video[grey] = luma.round().byte()[..., None].expand(-1, -1, -1, -1, 3)
    return video


def augment_audio(audio: Tensor) -> Tensor:
    """Add white noise, 20 to 60 dB under the signal, to each of (batch, samples)."""
    audio, batch = audio.float(), whole(len(audio))
    decibels = 20 + 40 * own(torch.rand(batch, 1, device=audio.device))
    noise = own(torch.randn(batch, audio.shape[1], device=audio.device))
    return audio + noise * level(audio) * 10 ** (-decibels / 20)
