"""Timing rivals in turn, and the limit that this hardware sets them."""

import time
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import torch
from torch.utils.flop_counter import FlopCounterMode, sdpa_flop_count

from liptell.bundle import Precision
from liptell.core.schema import Record
from liptell.nn.device import best_device

Action = Callable[[], object]

MAX_ROUNDS = 7
ROUNDS_SECONDS = 10
"""No further round begins after this long."""


class Case(NamedTuple):
    ours: Action
    baseline: Action
    """Its parts are warmed by the case or by `tuned`, since a whole run can take a minute."""
    limit_s: float
    """What the work would take at the hardware's measured rate."""
    tuned: Action | None = None
    """The baseline, with the one setting that would speed it up most."""


class Result(Record):
    name: str
    ours_s: float
    baseline_s: float
    ratio: float
    tuned_s: float | None
    share_of_limit: float


def race(name: str, case: Case) -> Result:
    """The best time of each. They take turns, so that a busy machine slows them alike."""
    rivals = [case.ours, case.baseline, *filter(None, [case.tuned])]
    for action in filter(None, [case.ours, case.tuned]):  # a first run compiles, or picks kernels
        action()
    rounds, start = list[list[float]](), time.perf_counter()
    while len(rounds) < MAX_ROUNDS and time.perf_counter() - start < ROUNDS_SECONDS:
        rounds.append([seconds(action) for action in rivals])
    ours, baseline, *tuned = map(min, zip(*rounds, strict=True))
    return Result(
        name=name,
        ours_s=ours,
        baseline_s=baseline,
        ratio=baseline / ours,
        tuned_s=next(iter(tuned), None),
        share_of_limit=case.limit_s / ours,
    )


def seconds(action: Action) -> float:
    start = time.perf_counter()
    action()
    if best_device().type == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter() - start


def best_seconds(action: Action) -> float:
    return min(seconds(action) for _ in range(3))


def arithmetic_seconds(action: Action, precision: Precision) -> float:
    """For the matrix products and convolutions in `action`. Running it also warms it."""
    on_cpu = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu  # torch counts only a GPU's
    formulas = {on_cpu: lambda q, k, v, *_, **__: sdpa_flop_count(q, k, v)}
    with FlopCounterMode(display=False, custom_mapping=formulas) as counter:
        action()
    return float(counter.get_total_flops()) / peak_rate(precision)


@cache
def peak_rate(precision: Precision) -> float:
    """Operations a second, in one large matrix product."""
    device = best_device()
    side = 8192 if device.type == "cuda" else 2048
    kind = {"fp32": torch.float32, "bf16": torch.bfloat16, "int8": torch.int8}[precision]
    matrix = torch.randint(-9, 9, (side, side), device=device).to(kind)
    product = partial(torch._int_mm if precision == "int8" else torch.mm, matrix, matrix)
    if precision == "fp32":  # as a convolution it goes to oneDNN, which can be twice as fast
        pixels = matrix.view(1, 1, side, side).permute(0, 3, 1, 2)
        product = partial(torch.conv2d, pixels, matrix.view(side, side, 1, 1))
    return 2 * side**3 / best_seconds(product)
