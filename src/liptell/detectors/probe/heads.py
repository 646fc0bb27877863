"""The trained part: a head for each stream, and one for whether the two belong together.

Sequences are (batch, channels, frames).
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

CHANNELS = 16
SYNC_CHANNELS = 64
CONTEXT_FRAMES = 37


def moving_mean(x: Tensor, frames: int) -> Tensor:
    return functional.avg_pool1d(x, frames, 1, frames // 2, count_include_pad=False)


def departure(x: Tensor) -> Tensor:
    """How each frame differs from the seconds around it, whoever the person may be."""
    return x - moving_mean(x, CONTEXT_FRAMES)


class Projection(nn.Module):
    """Standardises an encoder's vectors and reduces them to a few channels."""

    mean: Tensor
    scale: Tensor

    def __init__(self, inputs: int, judged: int, dropout: float) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(inputs))
        self.register_buffer("scale", torch.ones(inputs))
        self.dropout = nn.Dropout(dropout)
        self.judge = nn.Linear(judged, CHANNELS)
        nn.init.zeros_(self.judge.weight[0])  # the linear probe
        self.sync = nn.Linear(inputs, SYNC_CHANNELS, bias=False)

    def standardise(self, vectors: Tensor) -> None:
        """On (frames, inputs) of training data."""
        self.mean.copy_(vectors.mean(0))
        self.scale.copy_(1 / (vectors.std(0) + 1e-3 * vectors.std(0).median()))

    def forward(self, vectors: Tensor) -> Tensor:
        """From (batch, frames, inputs), the channels to judge and then those to synchronise."""
        kept = self.dropout(self.scale.expand(len(vectors), 1, -1))  # the same for every frame
        x = vectors.float().sub_(self.mean).mul_(kept)
        return (
            torch.cat([self.judge(x[..., : self.judge.in_features]), self.sync(x)], -1).float().mT
        )


def _temporal(inputs: int, outputs: int, frames: int) -> nn.Conv1d:
    return nn.Conv1d(inputs, outputs, frames, padding=frames // 2, padding_mode="replicate")


class StreamHead(nn.Module):
    """A linear probe, smoothed, plus a small network that looks for a change within the video."""

    def __init__(self) -> None:
        super().__init__()
        self.change = nn.Sequential(
            _temporal(CHANNELS, CHANNELS, 3), nn.GELU(), _temporal(CHANNELS, 1, 3)
        )

    def forward(self, projected: Tensor) -> tuple[Tensor, Tensor]:
        """Two (batch, frames) logits of fake: the linear probe's alone, and the whole head's."""
        linear = moving_mean(projected[:, :1], 3)[:, 0]
        own = torch.cat([projected[:, :1].detach(), projected[:, 1:CHANNELS]], dim=1)
        return linear, linear.detach() + self.change(departure(own))[:, 0]


class SyncHead(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.video, self.audio = (
            nn.Sequential(
                _temporal(SYNC_CHANNELS, 128, 3), nn.GELU(), _temporal(128, SYNC_CHANNELS, 1)
            )
            for _ in range(2)
        )
        self.judge = _temporal(1, 1, 5)
        nn.init.constant_(self.judge.weight, -1.0)

    def embed(self, video: Tensor, audio: Tensor) -> tuple[Tensor, Tensor]:
        """A unit vector for each frame of each stream's projection."""
        v, a = (
            self.video(departure(video[:, CHANNELS:])),
            self.audio(departure(audio[:, CHANNELS:])),
        )
        return functional.normalize(v.float()), functional.normalize(a.float())

    def forward(self, v: Tensor, a: Tensor) -> Tensor:
        """(batch, frames) logits that the embedded streams do not belong together."""
        logits: Tensor = self.judge(2 * (v * a).sum(1, keepdim=True) - 1)
        return logits[:, 0].float()
