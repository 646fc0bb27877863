"""Training batches, each a pure function of the seed and its number."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from liptell.clips.clip import Clip
from liptell.core.cores import cores
from liptell.family.contract import Sampler

MAX_LOADER_WORKERS = 12

Batch = dict[str, Tensor]


@dataclass(frozen=True)
class Examples:
    """Some of the clips in a store, with their labels."""

    clips: Mapping[str, Clip]
    keys: Sequence[str]
    fake: Sequence[bool]

    def __len__(self) -> int:
        return len(self.keys)

    def thinned(self, limit: int) -> Self:
        """At most `limit` of each class, always the same ones."""
        order = np.random.default_rng(0).permutation(len(self))
        fake = np.array(self.fake, bool)[order]
        kept = np.sort(np.concatenate([order[fake][:limit], order[~fake][:limit]]))
        return type(self)(self.clips, [self.keys[i] for i in kept], [self.fake[i] for i in kept])


class Batches(Dataset[Batch]):
    """Class-balanced batches. None depends on an earlier one, so resuming needs only a number."""

    def __init__(self, examples: Examples, sampler: Sampler, size: int, seed: int) -> None:
        self.examples, self.sampler, self.size, self.seed = examples, sampler, size, seed
        fake = np.array(examples.fake, bool)
        self.classes = [np.flatnonzero(members) for members in (~fake, fake) if members.any()]

    def __getitem__(self, number: int) -> Batch:
        rng = np.random.default_rng([self.seed, number])
        # Classes take turns from one example to the next, across batches too.
        turns = np.arange(number * self.size, (number + 1) * self.size) % len(self.classes)
        samples = []
        for turn, members in enumerate(self.classes):
            count = int((turns == turn).sum())
            for i in rng.choice(members, count, replace=count > len(members)):
                clip = self.examples.clips[self.examples.keys[i]]
                samples.append(self.sampler(clip, self.examples.fake[i], rng))
        return {
            name: torch.from_numpy(np.concatenate([sample[name] for sample in samples]))
            for name in samples[0]
        }

    def load(self, numbers: range, device: torch.device) -> Iterable[Batch]:
        """These batches, on `device`. A GPU is fed by worker processes; a CPU has none to spare."""
        gpu = device.type == "cuda"
        workers = min(cores() - 1, MAX_LOADER_WORKERS) if gpu else 0
        loader = DataLoader(
            self,
            batch_size=None,
            sampler=numbers,
            num_workers=workers,
            pin_memory=gpu,
            generator=torch.Generator(),  # or it would draw from the one that training seeds
        )
        for batch in loader:
            yield {name: tensor.to(device, non_blocking=True) for name, tensor in batch.items()}
