"""Training batches, each a pure function of the seed and its number."""

import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from liptell.clips.clip import Clip
from liptell.clips.label import Label
from liptell.core.cores import cores
from liptell.family.contract import Sampler
from liptell.nn import ranks

MAX_LOADER_WORKERS = 12

Batch = dict[str, Tensor]
Augmenter = Callable[[Clip, Clip, bool, np.random.Generator], tuple[Clip, Label] | None]
"""From two real clips and whether a fake is wanted, a new example, if it can make one."""


@dataclass(frozen=True)
class Examples:
    """Some of the clips in a store, with their labels."""

    clips: Mapping[str, Clip]
    keys: Sequence[str]
    labels: Sequence[Label]
    weights: NDArray[np.float64] | None = None
    """How often each is drawn, against the others of its class. By default, equally."""
    augmenter: Augmenter | None = None
    augmented_share: float = 0

    def __len__(self) -> int:
        return len(self.keys)

    @property
    def fake(self) -> NDArray[np.bool_]:
        return np.array([label.fake for label in self.labels], bool)

    def thinned(self, limit: int) -> Self:
        """At most `limit` of each class, always the same ones."""
        order = np.random.default_rng(0).permutation(len(self))
        fake = self.fake[order]
        kept = np.sort(np.concatenate([order[fake][:limit], order[~fake][:limit]]))
        keys, labels = [self.keys[i] for i in kept], [self.labels[i] for i in kept]
        return replace(self, keys=keys, labels=labels, weights=None)


class Batches(Dataset[Batch]):
    """Class-balanced batches. None depends on an earlier one, so resuming needs only a number.

    Of several ranks, each gets its share of the batch that a single process would get.
    """

    def __init__(self, examples: Examples, sampler: Sampler, size: int, seed: int) -> None:
        self.examples, self.sampler, self.size, self.seed = examples, sampler, size, seed
        share = size // ranks.count()
        self.own = slice(ranks.rank() * share, (ranks.rank() + 1) * share)
        fake = examples.fake
        self.classes = [np.flatnonzero(members) for members in (~fake, fake) if members.any()]
        weights = np.ones(len(examples)) if examples.weights is None else examples.weights
        self.shares = [
            weights[members].cumsum() / weights[members].sum() for members in self.classes
        ]

    def __getitem__(self, number: int) -> Batch:
        rng = np.random.default_rng([self.seed, number])
        # Classes take turns from one example to the next, across batches too.
        turns = np.arange(number * self.size, (number + 1) * self.size) % len(self.classes)
        drawn = []
        for turn, members in enumerate(self.classes):
            count = int((turns == turn).sum())
            for i in members[self._draw(turn, count, rng)]:
                drawn.append(self.sampler(*self._example(i, rng), rng))
        samples = [read() for read in drawn[self.own]]
        return {
            name: torch.from_numpy(np.concatenate([sample[name] for sample in samples]))
            for name in samples[0]
        }

    def _draw(self, turn: int, count: int, rng: np.random.Generator) -> NDArray[np.intp]:
        """Places in a class. Unweighted, none comes twice: contrastive losses rely on that."""
        shares = self.shares[turn]
        if self.examples.weights is None:
            return rng.choice(len(shares), count, replace=count > len(shares))
        return np.searchsorted(shares[:-1], rng.random(count))

    def _example(self, index: int, rng: np.random.Generator) -> tuple[Clip, Label]:
        examples = self.examples
        label = examples.labels[index]
        if examples.augmenter and rng.random() < examples.augmented_share:
            real, donor = (examples.clips[examples.keys[i]] for i in rng.choice(self.classes[0], 2))
            if made := examples.augmenter(real, donor, label.fake, rng):
                return made
        return examples.clips[examples.keys[index]], label

    def load(self, numbers: range, device: torch.device) -> Iterable[Batch]:
        """These batches, on `device`. A GPU is fed by worker processes; a CPU has none to spare."""
        spare = cores() // int(os.environ.get("LOCAL_WORLD_SIZE", 1)) - 1  # torchrun sets it
        loader: Iterable[Batch] = self._one_ahead(numbers)
        if device.type == "cuda" and spare > 0:
            loader = DataLoader(
                self,
                batch_size=None,
                sampler=numbers,
                num_workers=min(spare, MAX_LOADER_WORKERS),
                pin_memory=True,
                multiprocessing_context="fork",  # or each would import torch, at each validation
                generator=torch.Generator(),  # or it would draw from the one that training seeds
            )
        for batch in loader:
            yield {name: tensor.to(device, non_blocking=True) for name, tensor in batch.items()}

    def _one_ahead(self, numbers: range) -> Iterator[Batch]:
        """A thread reads each batch while the one before it is in use."""
        with ThreadPoolExecutor(1, "loader") as thread:
            begun = (thread.submit(self.__getitem__, number) for number in numbers)
            for batch, _ in pairwise(chain(begun, [None])):
                assert batch
                yield batch.result()


class Feed(Iterator[Batch]):
    """Batches, with the seconds spent waiting for them."""

    def __init__(self, batches: Iterable[Batch]) -> None:
        self._batches, self.waited = iter(batches), 0.0

    def __next__(self) -> Batch:
        asked = time.monotonic()
        batch = next(self._batches)
        self.waited += time.monotonic() - asked
        return batch
