"""The figures by which the best step of a phase is chosen."""

import math

import numpy as np
import torch

from liptell.family.contract import FinetuningPhase, Network, Phase
from liptell.metrics.ranking import auc
from liptell.nn import ranks
from liptell.nn.device import best_device
from liptell.training.batches import Batches, Examples

MAX_VIDEOS = 1000
"""Of each class. More would cost time and change no choice."""
MIN_WINDOWS = 256


def held_out_losses(phase: Phase, examples: Examples) -> dict[str, float]:
    """The phase's own losses, on the same windows and masks every time."""
    size = ranks.whole(max(min(phase.schedule.batch_size, len(examples)) // ranks.count(), 1))
    draws = min(max(len(examples), min(8 * len(examples), MIN_WINDOWS)), MAX_VIDEOS)
    torch.manual_seed(0)
    batches = Batches(examples, phase.sampler, size, seed=0)
    loaded = batches.load(range(math.ceil(draws / size)), best_device())
    rows = [ranks.averaged(phase(batch)) for batch in loaded]
    means = {name: float(np.mean([row[name] for row in rows])) for name in rows[0]}
    return means | {"objective": means["loss"]}


def adapted_ranking(phase: FinetuningPhase, examples: Examples) -> dict[str, float]:
    """`held_out_ranking`, once the phase has set what it chooses on validation."""
    phase.adapt(lambda: held_out_ranking(phase.network, examples)["loss"])
    return held_out_ranking(phase.network, examples)


def held_out_ranking(network: Network, examples: Examples) -> dict[str, float]:
    """AUC on whole clips. The class-balanced log loss only breaks ties, as between perfect AUCs."""
    examples = examples.thinned(MAX_VIDEOS)

    def logit(key: str) -> float | None:
        evidence = network.examine(examples.clips[key])
        return evidence.logit if evidence else None

    found = ranks.shared_map(logit, examples.keys)
    logits = np.array([each for each in found if each is not None])
    fake = examples.fake[[each is not None for each in found]]
    area = auc(logits[fake], logits[~fake])
    loss = float(np.logaddexp(0, -logits[fake]).mean() + np.logaddexp(0, logits[~fake]).mean()) / 2
    return {"auc": area, "loss": loss, "objective": 1 - area + 1e-4 * loss}
