"""How well scores rank one class over the other. NumPy alone, since training uses it."""

import numpy as np
from numpy.typing import ArrayLike


def auc(high: ArrayLike, low: ArrayLike) -> float:
    """The chance that one of `high` is above one of `low`, with ties counting half."""
    ordered, high = np.sort(np.asarray(low)), np.asarray(high)
    below = np.searchsorted(ordered, high, "left") + np.searchsorted(ordered, high, "right")
    return float(below.mean() / (2 * len(ordered)))
