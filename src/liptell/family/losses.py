"""The loss for networks that judge each stream alone."""

import torch
from torch import Tensor
from torch.nn import functional


def stream_loss(video: Tensor, audio: Tensor, targets: Tensor) -> Tensor:
    """From each stream's logits, (...), and `Label.targets`, (..., 3).

    A stream learns from its own label. Where the data says only that the video is fake, calling
    both streams fake would teach each to accuse genuine ones. There, the two are asked only that
    at least one of them says fake, which is all that is known.
    """
    video, audio = video.float(), audio.float()
    known = ~targets.isnan()
    streams = functional.binary_cross_entropy_with_logits(
        torch.stack([video, audio], dim=-1), targets[..., :2].nan_to_num(), reduction="none"
    )
    neither = functional.logsigmoid(-video) + functional.logsigmoid(-audio)
    either = -torch.log(-torch.expm1(neither) + 1e-12)
    return (torch.cat([streams, either[..., None]], dim=-1) * known).sum(-1).mean()
