"""Batches that the windows of several videos share."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from threading import Lock

import torch
from torch import Tensor

Rowwise = Callable[..., tuple[Tensor, ...]]
"""Takes and returns batch-first tensors. No row may depend on another."""

_current: ContextVar[Batcher] = ContextVar("batcher")


def batched(function: Rowwise, *inputs: Tensor, rows: int) -> tuple[Tensor, ...]:
    """`function(*inputs)`. Under a `Batcher`, others may fill the batch up to so many `rows`."""
    batcher = _current.get(None)
    return batcher.run(_Call(function, inputs, rows)) if batcher else function(*inputs)


@dataclass(eq=False)
class _Call:
    function: Rowwise
    inputs: tuple[Tensor, ...]
    rows: int
    outputs: Future[tuple[Tensor, ...]] = field(default_factory=Future)

    @property
    def size(self) -> int:
        return len(self.inputs[0])

    @property
    def kind(self) -> object:
        return self.function, [(x.shape[1:], x.dtype) for x in self.inputs]


class Batcher:
    """Runs the calls of many threads on one. It never waits for a batch to fill: calls gather
    while the batch before is running, so a lone video loses no time."""

    def __init__(self, watcher: Callable[[int], None] = lambda _: None) -> None:
        """`watcher` is told how many calls each batch joined."""
        self._watcher = watcher
        self._waiting: list[_Call] = []
        self._lock = Lock()
        self._thread = ThreadPoolExecutor(1, "model")

    @contextmanager
    def sharing(self) -> Iterator[None]:
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)

    def run(self, call: _Call) -> tuple[Tensor, ...]:
        with self._lock:
            self._waiting.append(call)
        self._thread.submit(self._next_batch)
        return call.outputs.result()

    def _next_batch(self) -> None:
        with self._lock:
            batch = self._waiting[:1]
            for call in self._waiting[1:]:
                fits = call.size + sum(each.size for each in batch) <= call.rows
                if fits and call.kind == batch[0].kind:
                    batch.append(call)
            self._waiting = [call for call in self._waiting if call not in batch]
        if batch:
            self._watcher(len(batch))
            _compute(batch)


@torch.inference_mode()
def _compute(batch: list[_Call]) -> None:
    try:
        inputs = map(torch.cat, zip(*(call.inputs for call in batch), strict=True))
        sizes = [call.size for call in batch]
        outputs = [x.split(sizes) for x in batch[0].function(*inputs)]
    except Exception as error:
        if len(batch) == 1:
            batch[0].outputs.set_exception(error)
        else:  # only the call that is at fault may fail
            for call in batch:
                _compute([call])
    else:
        for i, call in enumerate(batch):
            call.outputs.set_result(tuple(x[i] for x in outputs))
