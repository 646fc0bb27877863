"""Stage 2's classifier, and scoring a clip with sliding windows."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from liptell.clips.clip import Clip
from liptell.clips.windows import Window, sliding_windows
from liptell.detectors.avff.backbone import Backbone, slice_directions
from liptell.detectors.avff.config import SLICES, Config
from liptell.family.contract import Network
from liptell.family.evidence import Evidence, trace
from liptell.nn.transformer import WORTH_COMPILING, mlp

TOKENS_A_BATCH = 8192
"""Bounds the memory that scoring takes, whatever the video's length."""


class PatchReduction(nn.Module):
    """Reduces (batch, tokens, channels) over its tokens.

    Never over its channels: straight after a layer norm, their mean is the same for any input.
    """

    def __init__(self, tokens: int, learned: bool) -> None:
        super().__init__()
        self.mlp = mlp(tokens, max(tokens // 4, 16), max(tokens // 16, 8), 1) if learned else None

    def forward(self, features: Tensor) -> Tensor:
        reduced: Tensor = self.mlp(features.mT).squeeze(-1) if self.mlp else features.mean(1)
        return reduced


class Model(Network):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = config
        self.backbone = Backbone(config.input, config.backbone)
        learned = config.classifier.reduction == "mlp"
        self.reduce_audio = PatchReduction(math.prod(config.input.audio_grid), learned)
        self.reduce_video = PatchReduction(math.prod(config.input.video_grid), learned)
        width = config.backbone.width
        joined = width * (4 if config.classifier.features == "both" else 2)
        self.norm = nn.LayerNorm(joined)
        joined += width * config.classifier.agreement
        self.head = mlp(joined, width, width // 2, width // 4, 2, dropout=config.classifier.dropout)

    def forward(self, audio: Tensor, video: Tensor) -> Tensor:
        """From both streams' patches, (batch, 2) logits: real, then fake."""
        logits: Tensor = self.head(self.embed(audio, video))
        return logits

    def embed(self, audio: Tensor, video: Tensor) -> Tensor:
        """What the head reads."""
        a, v = self.backbone(audio, video)
        features = self.config.classifier.features
        audio_parts, video_parts = ([], []) if features == "cross_modal" else ([a], [v])
        if features != "unimodal":
            audio_parts.append(self.backbone.v2a(v))
            video_parts.append(self.backbone.a2v(a))
        f_a = self.reduce_audio(torch.cat(audio_parts, dim=-1).flatten(1, 2))
        f_v = self.reduce_video(torch.cat(video_parts, dim=-1).flatten(1, 2))
        joined: Tensor = self.norm(torch.cat([f_a, f_v], dim=-1))
        if self.config.classifier.agreement:
            # Patch reduction treats channels one by one, so time is gone before the head can
            # compare the streams. Little data does not teach the way round that; this is it.
            product = (slice_directions(a) * slice_directions(v)).mean(1) * a.shape[-1]
            joined = torch.cat([joined, product], dim=-1)
        return joined

    def heavy(self) -> dict[Callable[..., Any], int | None]:
        if self.config.backbone.width < WORTH_COMPILING:
            return {}
        parts = self.backbone
        return {
            parts.audio_encoder.forward: None,
            parts.video_encoder.forward: None,
            parts.a2v.block.forward: 0,
            parts.v2a.block.forward: 0,
        }

    def examine(self, clip: Clip) -> Evidence | None:
        """From windows that are one slice apart."""
        shape = self.config.input
        windows = sliding_windows(
            clip.findings.spans, shape.view, shape.frames, shape.frames // SLICES
        )
        if not windows:
            return None
        size = max(TOKENS_A_BATCH // math.prod(shape.video_grid), 1)
        # Decoding is all that windows can share: from the first block on, a token sees the rest.
        frame = lru_cache(shape.frames)(lambda number: clip.frames[shape.view].decode([number]))

        def cut(window: Window) -> tuple[NDArray[np.int16], NDArray[np.uint8]]:
            return window.audio(clip), np.concatenate([*map(frame, window.numbers)])

        logits, embedding = self.in_batches(self.judge, windows, cut, size)
        spans = [window.span for window in windows]
        both = trace(spans, logits, clip.findings.duration, self.config.aggregation)
        return Evidence(both.logit, {"both": both}, embedding)

    def judge(self, audio: Tensor, video: Tensor) -> tuple[Tensor, Tensor]:
        """From windows' sound and crops, (batch,) logits of fake and what the head read."""
        joined = self.embed(*self.backbone.patches(audio, video))
        real, fake = self.head(joined).unbind(1)
        return fake - real, joined
