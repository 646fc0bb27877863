"""How coarse a model's arithmetic may be, found by trying it on validation videos."""

from collections.abc import Mapping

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
    """`logits` are the exact ones, by path. Only what this machine can try is chosen."""
    score, store = card.calibration.probability, open_store()
    most_easily_moved = sorted(logits, key=lambda path: abs(score(logits[path]) - 0.5))[:VIDEOS]

    def holds(precision: Precision) -> bool:
        if available(precision, best_device()) != precision:
            return False
        ensemble = Ensemble(card.members, weights, precision)
        return ensemble.accelerated and all(
            (found := ensemble.examine(store[path]))
            and ensemble.accelerated
            and abs(score(found.logit) - score(logits[path])) <= MAX_SCORE_SHIFT
            for path in most_easily_moved
        )

    return "fp32" if not holds("bf16") else "int8" if holds("int8") else "bf16"
