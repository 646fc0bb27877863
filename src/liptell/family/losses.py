"""The loss for networks that judge each stream alone."""

import torch
from torch import Tensor
from torch.nn import functional


def stream_loss(video: Tensor, audio: Tensor, targets: Tensor) -> Tensor:
    """From each stream's logits, (...), and `Label.targets`, (..., 3).

    A stream learns from its own label. Where the data says only that the video is fake, calling
    both streams fake would teach each to accuse genuine ones. There, the two are asked only that
    at least one of them says fake, which is all that is known.

    Most fakes leave a stream, or most of the time, genuine. So that neither stream learns to lean
    towards real, its fake and its genuine moments weigh the same in all.
    """
    logits = torch.stack([video, audio], dim=-1).float().flatten(0, -2)
    own, either = targets.flatten(0, -2).split(2, dim=-1)
    neither = functional.logsigmoid(-logits).sum(-1, keepdim=True)
    misses = torch.where(
        own == 1, functional.softplus(-logits), -torch.log(1e-12 - neither.expm1())
    )
    fake, genuine = (own == 1) | ((either == 1) & own.isnan()), own == 0
    means = (
        (x * where).sum(0) / where.sum(0).clamp(min=1)
        for x, where in ((misses, fake), (functional.softplus(logits), genuine))
    )
    return torch.stack(list(means)).mean(0).sum()
