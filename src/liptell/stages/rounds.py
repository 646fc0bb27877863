"""One round of a protocol: a family trained on its splits, and verdicts on its test videos.

What has been finished is kept, and is never run again.
"""

import math
from pathlib import Path

import numpy as np
import pandas as pd

from liptell.clips.label import STREAMS
from liptell.clips.shards import INDEX
from liptell.clips.update import stamp
from liptell.core import layout
from liptell.core.files import atomic, digest, write_bytes
from liptell.core.progress import console
from liptell.core.settings import Params
from liptell.datasets.splits import LEARNED
from liptell.family.evidence import Evidence
from liptell.stages import pretrain
from liptell.stages.calibrate import calibrate, family_evidence
from liptell.stages.examples import usable_rows
from liptell.stages.folds import fold_folder, trained_on

LOGIT = "_logit"
STREAM_LOGITS = {stream: f"_{stream}_logit" for stream in STREAMS}


def round_logits(params: Params, family: str, table: pd.DataFrame, title: str) -> pd.DataFrame:
    """The val and test rows, with the family's logit and each stream's."""
    alone = params.model_copy(update={"families": {family: params.families[family]}})
    result = fold_folder(alone, table).with_suffix(".parquet")
    if not result.exists():
        with trained_on(alone, table, f"{title}, {family}", _pretrain), atomic(result) as draft:
            # However few a round's own fakes are, forged ones are not reported under its name.
            val, test = usable_rows("val"), usable_rows("test", "real", min_true_fakes=1)
            rows = pd.concat([val.assign(split="val"), test.assign(split="test")])
            logits = list(map(_logits, family_evidence(alone, family, rows["path"])))
            found = pd.DataFrame(logits, columns=[LOGIT, *STREAM_LOGITS.values()], dtype=float)
            rows.reset_index(drop=True).join(found).to_parquet(draft)
    return pd.read_parquet(result)


def verdicts(rows: pd.DataFrame, logits: pd.Series, params: Params) -> pd.DataFrame:
    """The test rows, with scores and a threshold that are set on the val rows."""
    val, test = rows["split"] == "val", rows["split"] == "test"
    calibration = calibrate(logits[val].to_numpy(), rows[val], params.calibration)
    return rows[test].assign(
        score=logits[test].map(calibration.probability),
        verdict=np.where(logits[test] >= calibration.cut, "fake", "real"),
        reason=None,
        _seed=params.seed,
    )


def _logits(evidence: Evidence | None) -> list[float]:
    traces = evidence.traces if evidence else {}
    streams = (traces[stream].logit if stream in traces else math.nan for stream in STREAMS)
    return [evidence.logit if evidence else math.nan, *streams]


def _pretrain(params: Params, family: str) -> None:
    """In a round's folder. Rounds that differ only in their fakes or their head share the work."""
    wanted = [("label", "==", "real"), ("split", "in", [*LEARNED, "val"])]
    reals = pd.read_parquet(layout.SPLITS, columns=["path", "split"], filters=wanted)
    settings = [params.families[family][name] for name in ("input", "backbone", "pretrain")]
    inputs = digest(layout.PLAN / f"pretrain-{family}.json", layout.CLIPS / INDEX)
    key = stamp(inputs, settings, params.seed, reals.to_csv(index=False))
    weights = layout.PRETRAINED / f"{family}.safetensors"
    if not (kept := Path("..", key).with_suffix(weights.suffix)).exists():
        pretrain.run(params, family)
        write_bytes(kept, weights.read_bytes())
    elif params.families[family]["pretrain"]:
        console.print("An earlier round has done this pretraining.")
    write_bytes(weights, kept.read_bytes())
