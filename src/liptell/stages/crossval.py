"""Protocols on any data. Not a stage: it runs the training stages once a round."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from liptell.core import layout
from liptell.core.progress import console
from liptell.core.schema import Record
from liptell.core.settings import Params
from liptell.datasets.protocols import Rounds
from liptell.family.lookup import family_class
from liptell.metrics.intervals import Interval, interval, resampled
from liptell.metrics.summary import Measure
from liptell.stages.calibrate import choose_winner
from liptell.stages.rounds import LOGIT, round_logits, verdicts

WINNER = "winner"
FIGURES = ("auc", "average_precision", "accuracy", "balanced_accuracy")


class Estimate(Record):
    """Means over the seeds."""

    auc: float
    average_precision: float
    accuracy: float
    balanced_accuracy: float
    intervals: dict[str, Interval]
    auc_by_seed: list[float]


Results = dict[str, dict[str, Estimate | None]]
"""By model, then `overall` and by round. None where a class is missing."""


def run_protocol(params: Params, rounds: Rounds, seeds: int, pooled: bool) -> Results:
    """The figures of each family, and of each round's winner.

    Everything is chosen on a round's own validation speakers. The overall figure is that of all
    the rounds' calibrated scores together if `pooled`, and otherwise the mean of the rounds'.
    """
    table = pd.read_parquet(layout.SPLITS)
    scores = {
        name: pd.concat(
            _scores(each, table.assign(split=splits), f"Round {name}")
            for each in reseeded(params, seeds)
        )
        for name, splits in rounds.items()
    }
    results: Results = {}
    for model in scores[next(iter(scores))]["_model"].unique():
        own = {name: rows[rows["_model"] == model] for name, rows in scores.items()}
        parts = [pd.concat(own.values())] if pooled else list(own.values())
        by_round = {name: estimate([rows], params) for name, rows in own.items() if len(own) > 1}
        results[model] = {"overall": estimate(parts, params), **by_round}
    return results


def reseeded(params: Params, seeds: int) -> list[Params]:
    return [params.model_copy(update={"seed": params.seed + i}) for i in range(seeds)]


def ablations(params: Params) -> dict[str, Params]:
    """Each family alone: as it is, and with each of its paper's ablations that applies."""
    variants = {}
    for family, entry in params.families.items():
        for name, changes in {"": {}, **family_class(family, "config").ablations}.items():
            if all(entry.get(section, {}) is not None for section in changes):
                changed = {"families": {family: _merged(entry, changes)}}
                variants[f"{family}: {name}" if name else family] = params.model_copy(
                    update=changed
                )
    return variants


def _merged(entry: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    return dict(entry) | {
        key: _merged(entry.get(key, {}), value) if isinstance(value, dict) else value
        for key, value in changes.items()
    }


def _scores(params: Params, table: pd.DataFrame, title: str) -> pd.DataFrame:
    """The test rows with their verdicts, once for each model."""
    found = {family: round_logits(params, family, table, title) for family in params.families}
    rows, logits = next(iter(found.values())), pd.DataFrame({f: x[LOGIT] for f, x in found.items()})
    if len(found) > 1:
        val = rows["split"] == "val"
        on_val = {family: logits[family][val].to_numpy() for family in found}
        shares = choose_winner(params, on_val, rows[val]).shares
        console.print(
            f"{title}: the winner is " + " + ".join(f"{x:.2f} {f}" for f, x in shares.items())
        )
        logits[WINNER] = sum(share * logits[family] for family, share in shares.items())
    return pd.concat(verdicts(rows, logits[name], params).assign(_model=name) for name in logits)


def estimate(parts: Sequence[pd.DataFrame], params: Params) -> Estimate | None:
    """The mean over parts and seeds. All seeds of a part share their resamples of its speakers."""
    draws = [
        [
            resampled(Measure(rows, params.calibration), rows["speaker"], number)
            for _, rows in part.groupby("_seed")
        ]
        for number, part in enumerate(parts)
        if part["label"].nunique() == 2
    ]
    if not draws:
        return None
    count = min(len(seeds[0]["auc"]) for seeds in draws)
    means = {
        name: np.mean([[each[name][:count] for each in seeds] for seeds in draws], axis=0)
        for name in FIGURES
    }
    return Estimate(
        **{name: by_seed[:, 0].mean() for name, by_seed in means.items()},
        intervals={name: interval(by_seed.mean(0)) for name, by_seed in means.items()},
        auc_by_seed=means["auc"][:, 0].tolist(),
    )
