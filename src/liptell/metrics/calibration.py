"""From a network's logit to a probability of fake, and the threshold for calling a video fake."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import logit

MIN_SLOPE = 1e-3
"""Calibration never reverses or flattens a ranking. A model that bad is the gate's to refuse."""

Logits = NDArray[np.float64]


def fit_platt(real: Logits, fake: Logits, fake_share: float) -> tuple[float, float]:
    """The slope and intercept of Platt scaling, for traffic of which `fake_share` is fake.

    Both classes weigh the same in the fit, whatever their counts. Platt's softened targets keep
    a small validation set that happens to be separable from giving certainty. A weak prior
    keeps the line near the network's own scale until there are videos enough to move it.
    """
    evidence = 2 / (1 / len(real) + 1 / len(fake))
    sure_real, sure_fake = 1 / (len(real) + 2), 1 - 1 / (len(fake) + 2)

    def loss(line: Logits) -> float:
        sides = ((line[0] * real + line[1], sure_real), (line[0] * fake + line[1], sure_fake))
        fit = sum(float(np.mean(np.logaddexp(0, z) - target * z)) for z, target in sides)
        return float(fit + (math.log(line[0]) ** 2 + line[1] ** 2) / (2 * evidence))

    slope, intercept = minimize(loss, [1.0, 0.0], bounds=[(MIN_SLOPE, None), (None, None)]).x
    return float(slope), float(intercept + logit(fake_share))


def false_alarm_cut(real: Logits, fake: Logits, rate: float) -> float:
    """The logit that a new real video exceeds with a chance of at most `rate`.

    With n real videos that chance cannot be held below 1 / (n + 1); the cut is then above them
    all. It sits midway to the next logit of either class, which costs no recall.
    """
    rank = min(math.ceil((len(real) + 1) * (1 - rate) - 1e-9), len(real))
    last_passed = np.sort(real)[rank - 1]
    both = np.concatenate([real, fake])
    above = both[both > last_passed]
    return float((last_passed + (above.min() if len(above) else last_passed + 1)) / 2)
