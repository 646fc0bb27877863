"""HTK's mel scale, over all the frequencies that a clip's sound can hold."""

import math

import torch
from torch import Tensor

from liptell.clips.spec import SAMPLE_RATE

HIGHEST = SAMPLE_RATE / 2


def mel_spaced(count: int, dtype: torch.dtype = torch.float32) -> Tensor:
    """Frequencies in hertz from 0 to `HIGHEST`, evenly spaced in mel."""
    mels = torch.linspace(0, 2595 * math.log10(1 + HIGHEST / 700), count, dtype=dtype)
    return 700 * (10 ** (mels / 2595) - 1)


def mel_filters(fft: int, mels: int) -> Tensor:
    """(fft // 2 + 1, mels) triangles of height 1, each reaching its neighbours' peaks."""
    bins, peaks = torch.linspace(0, HIGHEST, fft // 2 + 1)[:, None], mel_spaced(mels + 2)
    below, peak, above = peaks[:-2], peaks[1:-1], peaks[2:]
    return torch.minimum((bins - below) / (peak - below), (above - bins) / (above - peak)).relu()
