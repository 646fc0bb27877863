"""Choosing among the families, and their fusion, by their logits on validation videos."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from liptell.metrics.ranking import auc

FUSION = "fusion"
FOLDS = 5
FUSION_MARGIN = 0.01
"""A fusion costs all of its members' time, so it has to be better by this much in AUC."""
RIDGE = 1e-3
MIN_SHARE = 0.02

Logits = NDArray[np.float64]
Flags = NDArray[np.bool_]


class Choice(NamedTuple):
    aucs: dict[str, float]
    shares: dict[str, float]
    """The winner: its families, each with its share of the logit."""


def choose(logits: Mapping[str, Logits], fake: Flags, groups: NDArray[np.str_]) -> Choice:
    """The fusion is fitted on these videos, so it is judged on speakers left out of that fit."""
    aucs = {family: auc(scores[fake], scores[~fake]) for family, scores in logits.items()}
    # Between equal AUCs, as when several are perfect, the wider margin wins.
    best = max(aucs, key=lambda family: (aucs[family], _separation(logits[family], fake)))
    table = np.stack(list(logits.values()), axis=1)
    folds = np.unique(groups, return_inverse=True)[1] % FOLDS
    if len(logits) > 1 and all(len(set(fake[folds != fold])) == 2 for fold in set(folds)):
        held_out = np.zeros(len(fake))
        for fold in set(folds):
            out = folds == fold
            held_out[out] = table[out] @ fusion_shares(table[~out], fake[~out])
        aucs[FUSION] = auc(held_out[fake], held_out[~fake])
        if aucs[FUSION] > aucs[best] + FUSION_MARGIN:
            shares = zip(logits, fusion_shares(table, fake).tolist(), strict=True)
            return Choice(aucs, {family: share for family, share in shares if share})
    return Choice(aucs, {best: 1.0})


def fusion_shares(table: Logits, fake: Flags) -> Logits:
    """Class-balanced logistic regression on (videos, families), with no weight below zero."""

    def loss(line: Logits) -> float:
        z = table @ line[1:] + line[0]
        fit = np.logaddexp(0, -z[fake]).mean() + np.logaddexp(0, z[~fake]).mean()
        return float(fit + RIDGE * np.square(line[1:] * table.std(0)).sum())

    bounds = [(None, None)] + [(1e-6, None)] * table.shape[1]
    weights: Logits = minimize(loss, np.zeros(len(bounds)), bounds=bounds).x[1:]
    weights[weights < MIN_SHARE * weights.sum()] = 0
    return weights / float(weights.sum())


def _separation(scores: Logits, fake: Flags) -> float:
    return float((scores[fake].mean() - scores[~fake].mean()) / (scores.std() + 1e-9))
