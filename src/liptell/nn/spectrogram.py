"""Log-mel spectrograms whose steps divide the waveform evenly, so that they line up with frames."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from liptell.nn.mel import mel_filters

WINDOW = 400  # 25 ms
FLOOR = 1e-2
"""About 45 dB under the mean level, so that digital silence and a quiet room look alike."""


def level(audio: Tensor) -> Tensor:
    """The root mean square of each of (batch, samples), as (batch, 1)."""
    return audio.square().mean(1, keepdim=True).sqrt()


class LogMel(nn.Module):
    """From (batch, samples) at any level to (batch, steps, mels), roughly in -1..2.

    Step `i` is centred at `(i + 0.5) / steps` of the waveform. The hop need not be whole: 3.2 s in
    768 steps is 66.7 samples, and a hop of 64 would leave the last slice 112 ms out of step.
    """

    starts: Tensor
    taper: Tensor
    filters: Tensor

    def __init__(self, samples: int, steps: int, mels: int) -> None:
        super().__init__()
        starts = ((torch.arange(steps, dtype=torch.float64) + 0.5) * samples / steps).long()
        self.fft = 512 if mels <= 64 else 1024  # so that no mel filter falls between two bins
        self.register_buffer("starts", starts, persistent=False)
        self.register_buffer("taper", torch.hann_window(WINDOW), persistent=False)
        self.register_buffer("filters", mel_filters(self.fft, mels), persistent=False)

    def forward(self, audio: Tensor) -> Tensor:
        with torch.autocast(audio.device.type, enabled=False):
            audio = audio.float() - audio.float().mean(1, keepdim=True)
            audio = audio / level(audio).clamp(min=1e-6)  # the gain says nothing
            padded = functional.pad(audio, (WINDOW // 2, WINDOW // 2), mode="reflect")
            frames = padded.unfold(1, WINDOW, 1)[:, self.starts] * self.taper
            spectrum = torch.fft.rfft(frames, self.fft)
            power = (spectrum * spectrum.conj()).real
            return torch.log(power @ self.filters + FLOOR) / 4
