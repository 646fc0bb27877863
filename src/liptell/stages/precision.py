"""How coarse a model's arithmetic may be, found by trying it on validation videos."""

from collections.abc import Mapping

import torch
from torch import Tensor

from liptell.bundle import ModelCard, Precision
from liptell.inference.ensemble import Ensemble
from liptell.inference.runtime import available
from liptell.nn.device import best_device
from liptell.stages.examples import open_store

VIDEOS = 32
MAX_SCORE_SHIFT = 0.01
"""Half of what is promised of any video."""


def lowest_precision(
    card: ModelCard, weights: Mapping[str, Tensor], logits: Mapping[str, float]
) -> Precision:
    """`logits` are the exact ones, by path. Only what this machine can try is chosen.

    Beside a GPU the processor is tried too, since the model may be served on one.
    """
    score, store = card.calibration.probability, open_store()
    most_easily_moved = sorted(logits, key=lambda path: abs(score(logits[path]) - 0.5))[:VIDEOS]
    devices = dict.fromkeys([best_device(), torch.device("cpu")])

    def holds_on(device: torch.device, precision: Precision) -> bool:
        ensemble = Ensemble(card.members, weights, precision, device)
        return ensemble.accelerated and all(
            (found := ensemble.examine(store[path]))
            and ensemble.accelerated
            and abs(score(found.logit) - score(logits[path])) <= MAX_SCORE_SHIFT
            for path in most_easily_moved
        )

    def holds(precision: Precision) -> bool:
        able = [device for device in devices if available(precision, device) == precision]
        return bool(able) and all(holds_on(device, precision) for device in able)

    return "fp32" if not holds("bf16") else "int8" if holds("int8") else "bf16"
