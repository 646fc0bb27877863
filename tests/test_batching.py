"""Shared batches, and work that can be watched and stopped."""

import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
import torch

from liptell.core.work import Stopped, Work, report, steps
from liptell.media.pool import ReaderPool
from liptell.nn.batching import Batcher, batched


def gathered(calls):
    """The futures of `calls`, all made while the model was busy; and each batch's calls."""
    joined = []
    batcher = Batcher(joined.append)

    def call(function):
        with batcher.sharing():
            return function()

    def hold(x):
        while len(batcher._waiting) < len(calls):
            time.sleep(0.01)
        return (x,)

    with ThreadPoolExecutor(len(calls) + 1) as threads:
        threads.submit(call, partial(batched, hold, torch.zeros(1), rows=1))
        while not joined:
            time.sleep(0.01)
        futures = [threads.submit(call, function) for function in calls]
    return futures, joined[1:]


def double(x):
    if x.isnan().any():
        raise ValueError("not a number")
    return 2 * x, x.sum(1)


def test_calls_share_a_batch_up_to_its_size_and_only_if_their_shapes_agree():
    inputs = [torch.rand(2, 3) for _ in range(4)] + [torch.rand(2, 5)]
    futures, joined = gathered([partial(batched, double, x, rows=7) for x in inputs])
    assert sorted(joined) == [1, 1, 3]
    for x, future in zip(inputs, futures, strict=True):
        torch.testing.assert_close(future.result(), double(x))


def test_a_bad_call_fails_alone():
    inputs = [torch.ones(1, 3), torch.full((1, 3), torch.nan), torch.zeros(1, 3)]
    (ones, bad, zeros), joined = gathered([partial(batched, double, x, rows=8) for x in inputs])
    assert joined == [3]
    assert (ones.result()[1].item(), zeros.result()[1].item()) == (3, 0)
    assert isinstance(bad.exception(), ValueError)


def nested():
    for _ in steps("ab"):
        for _ in steps("abcde"):
            report(0.5)


def test_nested_steps_divide_the_progress_in_this_process_and_in_a_worker():
    here, there = [], []
    Work(here.append).run(nested)
    assert here == pytest.approx([i / 20 for i in range(1, 20)], abs=0.011)
    with ReaderPool(1) as pool:
        Work(there.append).run(partial(pool.run, nested))
        assert there == pytest.approx(here, abs=0.011)

        work = Work(lambda _: None)
        with ThreadPoolExecutor(1) as thread:
            waiting = thread.submit(work.run, partial(pool.run, partial(time.sleep, 3600)))
            time.sleep(0.2)
            work.stop()
        assert isinstance(waiting.exception(), Stopped)
        assert pool.run(partial(abs, -1)) == 1


def test_stopped_work_takes_no_further_step():
    work, taken = Work(), []

    def loop():
        for i in steps(range(9)):
            taken.append(i)
            if i == 2:
                work.stop()

    with pytest.raises(Stopped):
        work.run(loop)
    assert taken == [0, 1, 2]
