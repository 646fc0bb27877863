"""Stage 1: from real videos alone, learn how a face and a voice move together."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from liptell.clips.clip import Clip
from liptell.clips.label import Label
from liptell.clips.windows import Window, random_windows, sliding_windows
from liptell.detectors.avff.backbone import (
    AUDIO_PATCH,
    VIDEO_PATCH,
    Backbone,
    cut,
    slice_directions,
)
from liptell.detectors.avff.config import SLICES, Config, Input
from liptell.detectors.avff.correspondence import correspondence_trials
from liptell.detectors.avff.illustration import illustration
from liptell.detectors.avff.published import start_from_published
from liptell.detectors.avff.reconstruction import Critic, Decoder, draw_masks, masked
from liptell.family.contract import Example, PretrainingPhase
from liptell.nn.augment import augment_audio, augment_video
from liptell.nn.ranks import gathered


def two_windows(shape: Input, clip: Clip, _label: Label, rng: np.random.Generator) -> Example:
    """Each is the other's hard negative: knowing who speaks does not tell them apart."""
    apart = shape.frames // SLICES
    windows = random_windows(clip, shape.view, shape.frames, rng, count=2, apart=apart)
    return partial(cut, clip, windows)


def contrastive_loss(audio: Tensor, video: Tensor, temperature: float) -> Tensor:
    """Symmetric InfoNCE over all ranks' examples, for each part of (batch, parts, width)."""
    audio, video = gathered(audio), gathered(video)
    with torch.autocast(audio.device.type, enabled=False):
        logits = torch.einsum("apc,vpc->avp", audio, video) / temperature
    own = torch.arange(len(audio), device=audio.device)[:, None].expand(-1, audio.shape[1])
    return (
        functional.cross_entropy(logits, own)
        + functional.cross_entropy(logits.transpose(0, 1), own)
    ) / 2


class Pretraining(PretrainingPhase):
    def __init__(self, config: Config) -> None:
        super().__init__()
        assert config.pretrain is not None
        self.schedule = self.config = config.pretrain
        self.shape = shape = config.input
        self.sampler = partial(two_windows, shape)
        self.backbone = Backbone(shape, config.backbone)
        start_from_published(self.backbone, config)
        width = config.backbone.width
        self.audio_decoder = Decoder(width, shape.audio_grid, AUDIO_PATCH, self.config)
        self.video_decoder = Decoder(width, shape.video_grid, VIDEO_PATCH, self.config)
        self.critics = nn.ModuleList(
            Critic(patch, self.config.decoder.width) for patch in (AUDIO_PATCH, VIDEO_PATCH)
        )

    def forward(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        config = self.config
        audio, video = batch["audio"], batch["video"]
        if self.training:
            audio, video = augment_audio(audio), augment_video(video)
        patches = self.backbone.patches(audio, video)
        a, v = self.backbone(*patches)
        parts = {"contrastive": contrastive_loss(self.pool(a), self.pool(v), config.temperature)}
        loss = config.contrastive_weight * parts["contrastive"]
        if not (config.reconstruction_weight or config.adversarial_weight):
            return parts | {"loss": loss}

        masks, rebuilt = self.rebuild(a, v)
        for stream, whole, mask, guess, critic in zip(
            ("audio", "video"), patches, masks, rebuilt, self.critics, strict=True
        ):
            original = masked(whole, mask)
            error = parts[f"{stream}_reconstruction"] = functional.mse_loss(guess.float(), original)
            loss = loss + config.reconstruction_weight * error
            # The critics keep changing, so their losses say nothing about which step is best.
            if config.adversarial_weight and self.training:
                gap = parts[f"{stream}_critic"] = critic(guess, original, config.adversarial_weight)
                loss = loss + gap
        return parts | {"loss": loss}

    def pool(self, features: Tensor) -> Tensor:
        """Unit vectors to contrast, (batch, parts, width): one a slice, or one for the window."""
        whole = self.config.contrast == "window"
        return slice_directions(features.flatten(1, 2)[:, None] if whole else features)

    def rebuild(self, a: Tensor, v: Tensor) -> tuple[tuple[Tensor, Tensor], tuple[Tensor, Tensor]]:
        """Mask the features and rebuild the masked patches. Both results are audio, then video."""
        mask_a, mask_v = draw_masks(len(a), self.config.masks == "complementary", a.device)
        audio = self.audio_decoder(a, mask_a, v, mask_v, self.backbone.v2a)
        video = self.video_decoder(v, mask_v, a, mask_a, self.backbone.a2v)
        return (mask_a, mask_v), (audio, video)

    def parameter_groups(self) -> list[list[nn.Parameter]]:
        generator = self.backbone, self.audio_decoder, self.video_decoder
        return [[p for part in generator for p in part.parameters()], [*self.critics.parameters()]]

    def learned(self) -> dict[str, Tensor]:
        return self.backbone.state_dict()

    def trials(
        self, clips: Sequence[Clip], speakers: Sequence[str]
    ) -> dict[str, tuple[list[float], list[float]]]:
        def embed(clip: Clip, windows: Sequence[Window]) -> tuple[Tensor, Tensor]:
            a, v = self.backbone(*self.backbone.tensors(clip, windows))
            return self.pool(a), self.pool(v)

        return correspondence_trials(embed, self.shape, clips, speakers)

    def illustrate(self, clips: Sequence[Clip]) -> NDArray[np.uint8]:
        pictures = []
        for clip in clips:
            windows = sliding_windows(clip.findings.spans, self.shape.view, self.shape.frames, 1)
            window = windows[len(windows) // 2]
            patches = self.backbone.tensors(clip, [window])
            masks, rebuilt = self.rebuild(*self.backbone(*patches))
            pictures.append(illustration(self.shape, window.video(clip), patches, masks, rebuilt))
        return np.concatenate(pictures)
