"""One batch, shared out evenly and in order among the processes (ranks) that train together.

Every rank has the same weights and the same random state, and their gradients are averaged. So a
loss that is a mean over examples needs nothing from here. One that compares or counts examples
takes them `gathered`, and a random draw is made for the `whole` batch and cut to the rank's `own`.
In a single process, all of this does nothing.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor, distributed

_alone = ContextVar("alone", default=False)


def count() -> int:
    return distributed.get_world_size() if distributed.is_initialized() and not _alone.get() else 1


def rank() -> int:
    return distributed.get_rank() if count() > 1 else 0


@contextmanager
def alone() -> Iterator[None]:
    """Within this, each rank has whole batches and acts as a single process would."""
    token = _alone.set(True)
    try:
        yield
    finally:
        _alone.reset(token)


def whole(share: int) -> int:
    """The size of the batch of which a rank has `share` examples."""
    return share * count()


def own(batch: Tensor, dim: int = 0) -> Tensor:
    """This rank's share."""
    return batch.chunk(count(), dim)[rank()]


def gathered(share: Tensor) -> Tensor:
    """All ranks' shares, joined along the first axis. Gradients flow back to each."""
    batch: Tensor = _Gather.apply(share) if count() > 1 else share
    return batch


def averaged(figures: dict[str, Tensor]) -> dict[str, float]:
    """Each scalar's mean over the ranks. All get the very same, so they decide alike."""
    means = gathered(torch.stack([x.detach().float() for x in figures.values()])[None]).mean(0)
    return dict(zip(figures, means.tolist(), strict=True))


def shared_map[T, U](function: Callable[[T], U], items: Sequence[T]) -> list[U]:
    """`map`, with the calls shared out and all of the results given to every rank."""
    parts = [[function(item) for item in items[rank() :: count()]]] * count()
    if count() > 1:
        distributed.all_gather_object(parts, parts[0])
    return [parts[i % len(parts)][i // len(parts)] for i in range(len(items))]


class _Gather(torch.autograd.Function):
    @staticmethod
    def forward(_context: Any, share: Tensor) -> Tensor:
        shares = [share.new_empty(share.shape) for _ in range(count())]
        distributed.all_gather(shares, share.contiguous())
        return torch.cat(shares)

    @staticmethod
    def backward(_context: Any, gradient: Tensor) -> Tensor:
        total = gradient.clone(memory_format=torch.contiguous_format)
        distributed.all_reduce(total)  # a share has had its part in every rank's loss
        return own(total)
