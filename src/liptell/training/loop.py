"""The training loop that every phase of every family runs in."""

import math
import time
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from torch.nn.parallel import DistributedDataParallel

from liptell.core.errors import LiptellError
from liptell.core.progress import console, track
from liptell.family.config import Schedule
from liptell.family.contract import Phase
from liptell.nn import ranks
from liptell.nn.compiling import compile_blocks
from liptell.nn.device import best_device, has_bf16
from liptell.training.batches import Batch, Batches, Examples, Feed
from liptell.training.checkpoint import Progress
from liptell.training.replica import replicated

CHECKPOINT_EVERY_SECONDS = 300
MAX_GRADIENT_NORM = 1.0
MAX_FIRST_BATCHES = 10_000
MAX_WAITING = 0.05


def train(
    phase: Phase,
    examples: Examples,
    validate: Callable[[], dict[str, float]],
    *,
    seed: int,
    checkpoint: Path,
    log: Callable[[dict[str, float]], None],
) -> Progress:
    """Train `phase`, and leave it in eval mode with the weights that validated best.

    `validate` returns figures, among them an `objective` for which lower is better. If
    `checkpoint` exists, training goes on from it and ends as an unbroken run would have.

    Of several ranks, all must call this. They end alike, and only the first logs and saves.
    """
    schedule, device = phase.schedule, best_device()
    optimizer = prepared(phase, device).optimizer()
    source = partial(Batches, examples, phase.sampler, schedule.batch_size, seed)
    with ranks.alone():
        phase.begin(source().load(range(MAX_FIRST_BATCHES), device))
    progress = Progress.resume(checkpoint, phase, optimizer)
    replica = replicated(phase, device) if ranks.count() > 1 else None
    if progress.step:
        console.print(f"Resuming after step {progress.step}.")
    steps = total_steps(schedule, len(examples))
    validated_steps = {
        math.ceil(steps * (i + 1) / schedule.validations) for i in range(schedule.validations)
    }
    numbers = range(progress.step * schedule.accumulate, steps * schedule.accumulate)
    batches = Feed(source().load(numbers, device))
    saved = begun = time.monotonic()

    for step in track(range(progress.step + 1, steps + 1), "Training", steps, progress.step):
        if progress.rows_since_best >= schedule.patience:
            console.print(f"Stopping early: no improvement in {schedule.patience} validations.")
            break
        # Masks, dropout and augmentation depend on the step, not on the steps before it.
        torch.manual_seed(int(np.random.default_rng([seed, step]).integers(2**62)))
        for group in optimizer.param_groups:
            group["lr"] = learning_rate(schedule, step, steps)
        losses = take_step(phase, optimizer, islice(batches, schedule.accumulate), device, replica)
        if not math.isfinite(losses["loss"]):
            raise LiptellError(f"The loss is not finite at step {step}. Lower the learning rate.")
        progress.step = step
        progress.sums = {name: progress.sums.get(name, 0) + loss for name, loss in losses.items()}

        if step in validated_steps:
            phase.eval()
            with torch.no_grad():
                _record(progress, phase, validate())
        if ranks.rank():
            continue
        if step in validated_steps:
            log(progress.history[-1])
        if step in validated_steps or time.monotonic() - saved > CHECKPOINT_EVERY_SECONDS:
            progress.save(checkpoint, phase, optimizer)
            saved = time.monotonic()

    if (share := batches.waited / (time.monotonic() - begun)) > MAX_WAITING:
        console.print(f"Training waited for data {share:.0%} of the time.")
    phase.load_state_dict(progress.best)
    phase.eval()
    return progress


def prepared(phase: Phase, device: torch.device) -> Phase:
    if device.type == "cuda" and has_bf16(device):
        compile_blocks(phase)
    return phase.to(device)


def take_step(
    phase: Phase,
    optimizer: torch.optim.Optimizer,
    batches: Iterable[Batch],
    device: torch.device,
    replica: DistributedDataParallel | None = None,
) -> dict[str, float]:
    """One step of the optimiser, on the mean gradient of `batches`. Returns the mean losses."""
    phase.train()
    means: dict[str, torch.Tensor] = {}
    for number, batch in enumerate(batches, 1):
        # Ranks average their gradients once, during the last backward pass.
        with replica.no_sync() if replica and number < phase.schedule.accumulate else nullcontext():
            with torch.autocast(device.type, torch.bfloat16, enabled=has_bf16(device)):
                losses = (replica or phase)(batch)
            (losses["loss"] / phase.schedule.accumulate).backward()
        for name, loss in losses.items():
            means[name] = means.get(name, 0) + loss.detach() / phase.schedule.accumulate
    for parameters in phase.parameter_groups():
        torch.nn.utils.clip_grad_norm_(parameters, MAX_GRADIENT_NORM)
    optimizer.step()
    optimizer.zero_grad()
    return ranks.averaged(means)


def total_steps(schedule: Schedule, examples: int) -> int:
    steps = math.ceil(schedule.epochs * examples / (schedule.batch_size * schedule.accumulate))
    return min(steps, schedule.max_steps or steps)


def learning_rate(schedule: Schedule, step: int, steps: int) -> float:
    """For steps counted from 1."""
    warmup = int(schedule.warmup * steps)
    if step <= warmup:
        return schedule.learning_rate * step / warmup
    return (
        schedule.learning_rate
        * (1 + math.cos(math.pi * (step - warmup - 1) / (steps - warmup)))
        / 2
    )


def _record(progress: Progress, phase: Phase, figures: dict[str, float]) -> None:
    steps = progress.step - (progress.history[-1]["step"] if progress.history else 0)
    row = {"step": float(progress.step)}
    row |= {f"train_{name}": total / steps for name, total in progress.sums.items()}
    row |= {f"val_{name}": figure for name, figure in figures.items()}
    progress.history.append(row)
    progress.sums = {}
    if not progress.rows_since_best:
        progress.best = {k: v.detach().to("cpu", copy=True) for k, v in phase.state_dict().items()}
    shown = (f"{k} {row[k]:.3f}" for k in ("train_loss", "val_loss", "val_auc") if k in row)
    console.print(f"step {progress.step}: {', '.join(shown)}")
