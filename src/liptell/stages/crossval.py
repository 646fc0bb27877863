"""Cross-validation of the whole recipe. Not a stage: it runs the training stages once a fold."""

import hashlib
import shutil
from collections.abc import Sequence
from contextlib import chdir

import numpy as np
import pandas as pd

from liptell.clips.shards import INDEX
from liptell.core import layout
from liptell.core.files import atomic, digest
from liptell.core.progress import console
from liptell.core.settings import Params
from liptell.datasets.protocols import fold_splits, left_out_splits
from liptell.metrics.intervals import Estimate, auc_estimate
from liptell.stages import finetune, pretrain
from liptell.stages.calibrate import calibrate, choose_winner, family_logits
from liptell.stages.examples import usable_rows
from liptell.stages.fingerprint import code_hashes

SHARED = (layout.PLAN, layout.CLIPS, layout.FORGED_TABLE.parent, layout.FEATURES, layout.FAILURES)
WINNER = "winner"


def cross_validate(
    params: Params, folds: int, leave_out: str | None
) -> dict[str, dict[str, Estimate]]:
    """AUCs of each family and of each fold's winner, by fold and overall.

    Everything is chosen on a fold's own validation speakers. Over folds by speaker, the overall
    figure pools the calibrated scores; over values left out, it is the mean of theirs.
    """
    table = pd.read_parquet(layout.SPLITS)
    plans = (
        left_out_splits(table, leave_out, params.split)
        if leave_out
        else fold_splits(table, folds, params.split)
    )
    scores = {}
    for name, splits in plans.items():
        console.print(
            f"Fold {name}: "
            + ", ".join(f"{n} {s or 'unused'}" for s, n in splits.value_counts().items())
        )
        scores[name] = _fold_scores(params, table.assign(split=splits))

    result = {}
    for column in (*params.families, WINNER):
        by_fold = {name: auc_estimate([rows], column) for name, rows in scores.items()}
        parts: Sequence[pd.DataFrame] = (
            list(scores.values()) if leave_out else [pd.concat(scores.values())]
        )
        result[column] = {"overall": auc_estimate(parts, column), **by_fold}
    return result


def _fold_scores(params: Params, table: pd.DataFrame) -> pd.DataFrame:
    """The test rows, with a calibrated score by each family. A finished fold is not run again."""
    stores = [
        layout.CLIPS,
        layout.FORGED_CLIPS,
        *(layout.FEATURES / name for name in params.families),
    ]
    inputs = digest(*sorted(layout.PLAN.iterdir()), *(store / INDEX for store in stores))
    inputs += str(code_hashes(__name__))
    key = hashlib.sha256((inputs + params.model_dump_json() + table.to_csv()).encode()).hexdigest()[
        :16
    ]
    folder = layout.STATE / "crossval" / key
    result = folder.with_suffix(".parquet").absolute()
    if not result.exists():
        for path in SHARED:
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).unlink(missing_ok=True)
            (folder / path).symlink_to(path.absolute())
        with chdir(folder), atomic(result) as draft:
            table.to_parquet(layout.SPLITS)
            _train_and_score(params).to_parquet(draft)
        shutil.rmtree(folder)
    return pd.read_parquet(result)


def _train_and_score(params: Params) -> pd.DataFrame:
    for family in params.families:
        pretrain.run(params, family)
        finetune.run(params, family)
    val, test = usable_rows("val"), usable_rows("test", forged=False)
    on_val, on_test = (
        {family: family_logits(params, family, rows["path"]) for family in params.families}
        for rows in (val, test)
    )
    shares = choose_winner(params, on_val, val).shares
    console.print(
        "The winner is " + " + ".join(f"{share:.2f} {family}" for family, share in shares.items())
    )
    for logits in (on_val, on_test):
        logits[WINNER] = np.sum(
            [share * logits[family] for family, share in shares.items()], axis=0
        )
    for name, logits_of_test in on_test.items():
        probability = calibrate(on_val[name], val, params.calibration).probability
        test = test.assign(**{name: [probability(logit) for logit in logits_of_test]})
    return test
