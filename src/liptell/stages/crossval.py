"""The papers' protocols. Not a stage: it runs the training stages once a round."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from liptell.core import layout
from liptell.core.files import atomic
from liptell.core.progress import console
from liptell.core.schema import Record
from liptell.core.settings import Params
from liptell.datasets.protocols import Rounds
from liptell.family.lookup import family_class
from liptell.metrics.intervals import Interval, interval, resampled
from liptell.metrics.summary import Measure
from liptell.stages.calibrate import calibrate, choose_winner, family_logits
from liptell.stages.examples import usable_rows
from liptell.stages.folds import fold_folder, trained_on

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
    runs = [params.model_copy(update={"seed": params.seed + i}) for i in range(seeds)]
    scores = {
        name: pd.concat(
            _scores(each, table.assign(split=splits), f"Round {name}").assign(_seed=each.seed)
            for each in runs
        )
        for name, splits in rounds.items()
    }
    results: Results = {}
    for model in scores[next(iter(scores))]["_model"].unique():
        own = {name: rows[rows["_model"] == model] for name, rows in scores.items()}
        parts = [pd.concat(own.values())] if pooled else list(own.values())
        by_round = {name: _estimate([rows], params) for name, rows in own.items() if len(own) > 1}
        results[model] = {"overall": _estimate(parts, params), **by_round}
    return results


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


def _logits(params: Params, family: str, table: pd.DataFrame, title: str) -> pd.DataFrame:
    """The val and test rows, with the family's logit. What has been finished is not run again."""
    alone = params.model_copy(update={"families": {family: params.families[family]}})
    result = fold_folder(alone, table).with_suffix(".parquet")
    if not result.exists():
        with trained_on(alone, table, f"{title}, {family}"), atomic(result) as draft:
            # However few a round's own fakes are, forged ones are not reported under its name.
            val, test = usable_rows("val"), usable_rows("test", "real", min_true_fakes=1)
            rows = pd.concat([val.assign(split="val"), test.assign(split="test")])
            rows.assign(_logit=family_logits(alone, family, rows["path"])).to_parquet(draft)
    return pd.read_parquet(result)


def _scores(params: Params, table: pd.DataFrame, title: str) -> pd.DataFrame:
    """The test rows with their verdicts, once for each model."""
    on_val, on_test = {}, {}
    for family in params.families:
        rows = _logits(params, family, table, title)
        val, test = (rows[rows["split"] == split] for split in ("val", "test"))
        on_val[family], on_test[family] = val["_logit"].to_numpy(), test["_logit"].to_numpy()
    if len(params.families) > 1:
        shares = choose_winner(params, on_val, val).shares
        console.print(
            f"{title}: the winner is " + " + ".join(f"{x:.2f} {f}" for f, x in shares.items())
        )
        for logits in (on_val, on_test):
            logits[WINNER] = np.sum([x * logits[family] for family, x in shares.items()], axis=0)
    tables = []
    for model, logits_of_test in on_test.items():
        calibration = calibrate(on_val[model], val, params.calibration)
        answers = {
            "score": [calibration.probability(logit) for logit in logits_of_test],
            "verdict": np.where(logits_of_test >= calibration.cut, "fake", "real"),
        }
        tables.append(test.assign(_model=model, reason=None, **answers))
    return pd.concat(tables)


def _estimate(parts: Sequence[pd.DataFrame], params: Params) -> Estimate | None:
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
