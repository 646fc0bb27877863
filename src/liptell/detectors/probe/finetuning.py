"""Training the probe's heads on the encoders' stored features."""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from liptell.clips.clip import Clip
from liptell.clips.label import STREAMS, Label
from liptell.clips.windows import labelled_window
from liptell.detectors.probe.config import Config, Input
from liptell.detectors.probe.model import SYNC_OFF, Model, feature_name
from liptell.family.contract import FinetuningPhase
from liptell.family.losses import stream_loss

WINDOW_SECONDS = 2.0
SYNC_TEMPERATURE = 0.1
SYNC_OFFSETS = (-4.0, -2.0, 0.0)
SYNC_MARGIN = 0.01
"""What the synchrony head has to gain in validation to be used. Little data cannot train it."""


def one_window(
    shape: Input, clip: Clip, label: Label, rng: np.random.Generator
) -> dict[str, NDArray[np.generic]]:
    window = labelled_window(clip, label, shape.view, round(WINDOW_SECONDS * shape.fps), rng)
    example = {stream: clip.features[feature_name(stream)][window.numbers] for stream in STREAMS}
    facts = {
        "targets": label.targets(window.times),
        "genuine": ~label.fake_at(window.times),
        "numbers": window.numbers,
    }
    return {name: array[None] for name, array in (example | facts).items()}


class Finetuning(FinetuningPhase):
    network: Model

    def __init__(self, config: Config, learned: dict[str, Tensor]) -> None:
        super().__init__()
        self.schedule, self.ridge = config.finetune, config.heads.ridge
        self.sampler = partial(one_window, config.input)
        self.network = Model(config)
        self.network.load_frozen()

    def begin(self, batches: Iterable[dict[str, Tensor]]) -> None:
        batches = list(batches)
        for stream in STREAMS:
            vectors = torch.cat([batch[stream].flatten(0, 1) for batch in batches])
            self.network.projection(stream).standardise(vectors.float())

    def forward(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        network = self.network
        projected = [network.projection(stream)(batch[stream]) for stream in STREAMS]
        video, audio = (
            network.heads[stream](x) for stream, x in zip(STREAMS, projected, strict=True)
        )
        # A linear probe learns from a window's fake or genuine frames taken together: what they
        # share carries over to other videos better than what any one of them shows.
        alike = (batch["genuine"][:, :, None] == batch["genuine"][:, None]).float()
        pooled = [(alike * x[0][:, None]).sum(-1) / alike.sum(-1) for x in (video, audio)]
        linear = stream_loss(pooled[0], pooled[1], batch["targets"])
        whole = stream_loss(video[1], audio[1], batch["targets"])
        weights = torch.cat([network.projection(stream).judge.weight[0] for stream in STREAMS])
        sync = self._sync_loss(*network.sync.embed(*projected), batch["genuine"], batch["numbers"])
        return {
            "streams": whole,
            "sync": sync,
            "loss": linear + whole + self.ridge * weights.square().sum() + sync,
        }

    def _sync_loss(self, v: Tensor, a: Tensor, genuine: Tensor, numbers: Tensor) -> Tensor:
        """A genuine frame should match its own sound, and no other moment's of the same video."""
        with torch.autocast(v.device.type, enabled=False):
            matches = (v.mT @ a / SYNC_TEMPERATURE).exp()
            own = numbers[:, :, None] == numbers[:, None]  # a short clip repeats in its window
            surprise = -((matches * own).sum(-1) / matches.sum(-1)).log()
            right, wrong = (
                self.network.sync(v.detach(), x.detach()) for x in (a, a.roll(a.shape[-1] // 3, -1))
            )
            losses = surprise + (functional.softplus(right) + functional.softplus(-wrong)) / 2
        return (losses * genuine).sum() / genuine.sum().clamp(min=1)

    def parameter_groups(self) -> list[list[torch.nn.Parameter]]:
        named = list(self.named_parameters())
        return [[p for name, p in named if (".sync." in name) == sync] for sync in (False, True)]

    def adapt(self, objective: Callable[[], float]) -> None:
        def cost(offset: float) -> float:
            self.network.sync_offset.fill_(offset)
            return objective() + SYNC_MARGIN * (offset != SYNC_OFF)

        self.network.sync_offset.fill_(min((SYNC_OFF, *SYNC_OFFSETS), key=cost))
