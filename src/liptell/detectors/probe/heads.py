"""The trained part. Sequences are (batch, channels, frames)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from liptell.detectors.probe.measurements import LIPS, SPECTRUM

CONTEXT_FRAMES = 37
CHANNELS = 32
SYNC_HIDDEN, SYNC_CHANNELS = 96, 64
REACH = CONTEXT_FRAMES
"""No head's logit depends on a frame further away than this."""


def around(x: Tensor, median: bool = False) -> Tensor:
    """For each frame, the mean or median of the seconds around it, kept within the sequence."""
    size = min(CONTEXT_FRAMES, x.shape[-1])
    windows = x.float().unfold(-1, size, 1)
    typical = windows.median(-1).values if median else windows.mean(-1)
    return functional.pad(typical, (size // 2, (size - 1) // 2), "replicate")


class Standardise(nn.Module):
    """Of (..., width) vectors."""

    mean: Tensor
    scale: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("scale", torch.ones(width))

    def fit(self, vectors: Tensor) -> None:
        deviation, mean = torch.std_mean(vectors.flatten(0, -2).float(), dim=0, correction=0)
        self.mean.copy_(mean)
        self.scale.copy_(1 / (deviation + 1e-3 * deviation.median() + 1e-6))

    def forward(self, vectors: Tensor) -> Tensor:
        return (vectors.float() - self.mean).mul_(self.scale)


class LinearProbe(nn.Module):
    """Finds a stream that is fake for seconds on end, from the mean of an encoder's vectors.

    What a video's frames share carries over to other videos better than what any one shows.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.standardise = Standardise(width)
        self.linear = nn.Linear(width, 1).requires_grad_(False)  # it is solved for, not trained


def _temporal(inputs: int, dropout: float) -> nn.Module:
    """To a logit for each frame, from 15 frames of the input."""
    return nn.Sequential(
        nn.Dropout1d(dropout),
        nn.Conv1d(inputs, CHANNELS, 3, padding=1, padding_mode="replicate"),
        nn.GELU(),
        nn.Conv1d(CHANNELS, CHANNELS, 5, padding=2),
        nn.GELU(),
        nn.Conv1d(CHANNELS, CHANNELS, 5, padding=4, dilation=2),
        nn.GELU(),
        nn.Conv1d(CHANNELS, 1, 1),
        nn.Flatten(),
    )


class ChangeHead(nn.Module):
    """Finds a short fake, as a departure from the seconds around it, whoever the person may be.

    A median follows a lasting change, such as of the light, and is not moved by a brief one.
    """

    def __init__(self, inputs: int, dropout: float) -> None:
        super().__init__()
        self.standardise = Standardise(inputs)
        self.judge = _temporal(inputs, dropout)

    def departure(self, x: Tensor) -> Tensor:
        """(batch, frames, channels)."""
        return (x - around(x, median=True)).mT

    def forward(self, x: Tensor) -> Tensor:
        """(batch, frames) logits of fake."""
        logits: Tensor = self.judge(self.standardise(self.departure(x)).asinh().mT)
        return logits.float()


class SyncEncoder(nn.Module):
    def __init__(self, inputs: int, spread: float, dropout: float) -> None:
        super().__init__()
        self.spread = spread
        self.layers = nn.Sequential(
            nn.Conv1d(inputs, SYNC_HIDDEN, 1),
            nn.GELU(),
            nn.Dropout(dropout),
            nn.Conv1d(SYNC_HIDDEN, SYNC_HIDDEN, 3, padding=1),
            nn.GELU(),
            nn.Conv1d(SYNC_HIDDEN, SYNC_HIDDEN, 3, padding=1),
            nn.GELU(),
            nn.Conv1d(SYNC_HIDDEN, SYNC_CHANNELS, 1),
        )

    def forward(self, x: Tensor) -> Tensor:
        """A unit vector for each frame."""
        return functional.normalize(self.layers((x - around(x)) / self.spread).float())


class SyncHead(nn.Module):
    """Finds lips and sound that do not belong together."""

    def __init__(self, dropout: float) -> None:
        super().__init__()
        self.lips, self.sound = SyncEncoder(LIPS, 0.4, dropout), SyncEncoder(SPECTRUM, 0.6, dropout)
        self.judge = _temporal(1 + 2 * SYNC_CHANNELS, 0)

    def forward(self, lips: Tensor, sound: Tensor) -> Tensor:
        """From the two encoders' vectors, (batch, frames) logits of a mismatch."""
        agreement = lips * sound
        parts = 3 * agreement.sum(1, keepdim=True), 8 * agreement, 4 * sound  # each to about 1
        logits: Tensor = self.judge(torch.cat(parts, dim=1))
        return logits.float()
