"""The classes that a family subclasses."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from liptell.clips.clip import Clip
from liptell.clips.label import Label
from liptell.core.work import steps
from liptell.family.config import Schedule
from liptell.family.evidence import Evidence
from liptell.nn.batching import Rowwise, batched
from liptell.nn.device import on_device

GPU_BATCHES = 4
"""How many times as large a batch a GPU scores."""

Example = Callable[[], dict[str, NDArray[Any]]]
"""Reads one training example's arrays. It draws nothing at random."""
Sampler = Callable[[Clip, Label, np.random.Generator], Example]
"""Draws an example from a clip and its label. It may run in another process.

Every rank draws all of a batch's examples, and reads only its share of them.
"""


class Network(nn.Module, ABC):
    """The part of a family that is stored and served. It is built from its `Config` alone."""

    @abstractmethod
    def examine(self, clip: Clip) -> Evidence | None:
        """Judge a clip, or return None if it holds nothing that this network can examine."""

    def load_frozen(self) -> bool:
        """Load the published weights that training leaves alone. Returns whether there are any."""
        return False

    def heavy(self) -> dict[Callable[..., Any], int | None]:
        """The methods of its modules that are worth compiling, each with the axis that varies.

        They take and return batch-first tensors. With None, a row always has the same shape.
        """
        return {}

    def encode(self, clip: Clip) -> dict[str, NDArray[np.float16]]:
        """What the frozen weights make of a clip. Training finds it again in `clip.features`."""
        return {}

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def in_batches[T](
        self,
        judge: Rowwise,
        items: Sequence[T],
        cut: Callable[[T], Sequence[NDArray[Any]]],
        size: int,
    ) -> tuple[list[float], NDArray[np.float32]]:
        """All of `judge`'s logits for `items`, and the mean of its (batch, width) features.

        `cut` gives an item's row of each input, and `size` is a batch for a CPU. There must be
        some items, and all of their rows must have the same shapes.
        """
        size *= GPU_BATCHES if self.device.type == "cuda" else 1
        logits, total = [], torch.zeros((), device=self.device)
        # Nothing here waits for a GPU, so the next batch is cut while it works on this one.
        for first in steps(range(0, len(items), size)):
            rows = zip(*map(cut, items[first : first + size]), strict=True)
            inputs = (on_device(np.stack(each), self.device) for each in rows)
            found, features = batched(judge, *inputs, rows=size)
            logits.append(found.flatten())
            total = total + features.detach().float().sum(0)
        return torch.cat(logits).tolist(), (total / len(items)).cpu().numpy()


class Phase(nn.Module, ABC):
    """One phase of training: what an example is, and what is minimised."""

    schedule: Schedule
    sampler: Sampler

    @abstractmethod
    def forward(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        """Scalars to log, among them the `loss` to minimise. See `nn.ranks` for several ranks."""

    def begin(self, batches: Iterable[dict[str, Tensor]]) -> None:
        """Fit what needs no gradient steps, on as many training batches as that takes."""

    def parameter_groups(self) -> list[list[nn.Parameter]]:
        """Groups whose gradients are clipped apart from each other."""
        return [list(self.parameters())]

    def optimizer(self) -> torch.optim.Optimizer:
        groups: list[dict[str, Any]] = [
            {"params": [p for p in self.parameters() if p.ndim in (2, 4, 5)]},
            # Biases, norms, position tables and 1D convolutions are not decayed.
            {
                "params": [p for p in self.parameters() if p.ndim not in (2, 4, 5)],
                "weight_decay": 0.0,
            },
        ]
        return torch.optim.AdamW(
            groups,
            lr=self.schedule.learning_rate,
            betas=(0.9, 0.95),
            weight_decay=self.schedule.weight_decay,
            fused=True,
        )


class PretrainingPhase(Phase):
    """Learns from real videos alone. Built as `Pretraining(config)`."""

    @abstractmethod
    def learned(self) -> dict[str, Tensor]:
        """The weights that fine-tuning starts from."""

    @abstractmethod
    def trials(
        self, clips: Sequence[Clip], speakers: Sequence[str]
    ) -> dict[str, tuple[list[float], list[float]]]:
        """Named tests of what was learned: the scores that should be high, and those to be low."""

    @abstractmethod
    def illustrate(self, clips: Sequence[Clip]) -> NDArray[np.uint8]:
        """A (height, width, 3) RGB picture of what was learned."""


class FinetuningPhase(Phase):
    """Learns from labels. Built as `Finetuning(config, learned)`; `learned` may be empty."""

    network: Network

    def adapt(self, loss: Callable[[], float]) -> None:
        """Before each validation: set what gradients do not, to make validation's `loss` low."""
