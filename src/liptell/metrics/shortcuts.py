"""How well facts about a file, and nothing in it, predict its label.

scikit-learn is imported where it is used, since the gate wants only `surprise`.
"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from liptell.core.cores import cores

FOLDS = 5
MAX_FITTED = 10_000
"""Videos of each class. More would cost time and reveal no further shortcut."""

Array = NDArray[np.float64]
Flags = NDArray[np.bool_]


def as_numbers(facts: pd.DataFrame) -> pd.DataFrame:
    """Those that could be a shortcut. Trees split on the code of a name as well as on a number."""
    # A made voice may well lack the highest frequencies. That is evidence, and no shortcut.
    facts = facts.drop(columns="bandwidth")
    names = facts.select_dtypes(exclude="number")
    codes = {name: pd.factorize(column, sort=True)[0] for name, column in names.items()}
    return facts.assign(**codes).astype(float)


def guess(facts: Array, fake: Flags, others: Array) -> Array:
    """Learn from (videos, facts), and give the chance that each of `others` is fake.

    The classes weigh the same, so one half means that the facts say nothing.
    """
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.tree import DecisionTreeClassifier

    if fake.all() or not fake.any() or not len(others):
        return np.full(len(others), 0.5)
    order = np.random.default_rng(0).permutation(len(fake))
    kept = np.concatenate([order[fake[order] == kind][:MAX_FITTED] for kind in (False, True)])
    options = {"class_weight": "balanced", "min_samples_leaf": 3, "random_state": 0}
    if facts.shape[1] > 1:
        model = RandomForestClassifier(60, n_jobs=cores(), **options).fit(facts[kept], fake[kept])
        model.set_params(n_jobs=1)  # or the trees' votes would be summed in any order
    else:
        model = DecisionTreeClassifier(max_leaf_nodes=6, **options).fit(facts[kept], fake[kept])
    return np.asarray(model.predict_proba(others)[:, 1])


def guess_out_of_fold(facts: Array, fake: Flags, groups: pd.Series) -> Array:
    """`guess` for each video, learned from the other groups."""
    from sklearn.model_selection import GroupKFold

    codes, names = pd.factorize(groups)
    chances = np.full(len(fake), 0.5)
    for known, asked in GroupKFold(FOLDS).split(facts, groups=codes) if len(names) >= FOLDS else ():
        chances[asked] = guess(facts[known], fake[known], facts[asked])
    return chances


def surprise(chances: Array, fake: Flags) -> Array:
    """How far each label is from what the facts suggest.

    With videos weighed by this, the classes have the same facts on average (these are the overlap
    weights of causal inference), so the facts no longer tell them apart.
    """
    return np.where(fake, 1 - chances, chances)
