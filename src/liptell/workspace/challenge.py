"""The gate's checks that depend on the moment: this machine's speed, and today's champion."""

import time
from contextlib import chdir
from pathlib import Path

import pandas as pd
from mlflow.exceptions import MlflowException

from liptell.core import layout
from liptell.core.errors import LiptellError
from liptell.core.settings import read_params
from liptell.evaluation.champion import compare, rescore
from liptell.evaluation.decision import Check, Decision, at_most, not_judged, require
from liptell.evaluation.report import Report
from liptell.evaluation.robustness import untouched
from liptell.inference.detector import Detector
from liptell.registry.load import load
from liptell.registry.versions import Registry, Version

TIMED_VIDEOS = 5


def challenge(root: Path) -> Decision:
    """The pipeline's decision with these checks added. Writes the model card that shows it."""
    with chdir(root):
        params, registry = read_params(), Registry()
        verdicts = untouched(pd.read_parquet(layout.TRIAL))
        checks = Decision.model_validate_json(layout.GATE.read_bytes()).checks
        checks.append(_latency(verdicts, params.gate.max_seconds_per_second))
        compared_with = None
        if not (champion := registry.champion()):
            checks.append(not_judged("champion", "there is no champion to compare with"))
        else:
            try:
                detector, earlier = _open(champion, registry)
            except (LiptellError, MlflowException, OSError) as error:
                # Refused, it can be promoted by hand. Not yet compared, it is judged again by
                # the next run, in case only a bucket was down.
                finding = f"the champion could not be loaded: {error}"
                checks.append(require("champion", False, finding))
            else:
                theirs, compared_with = rescore(detector, earlier, verdicts), champion.version
                checks += compare(verdicts, theirs, params.gate, params.calibration)
        decision = Decision.of(checks, compared_with)
        report = Report.model_validate_json(layout.REPORT_DATA.read_bytes())
        report.write(layout.MODEL_CARD, decision)
    return decision


def _open(champion: Version, registry: Registry) -> tuple[Detector, pd.DataFrame]:
    """With the verdicts by which the gate judged it."""
    with registry.report(champion, layout.TRIAL.name) as file:
        return load(champion.version), untouched(pd.read_parquet(file))


def _latency(verdicts: pd.DataFrame, limit: float) -> Check:
    """From file to verdict, warm, on videos of the usual length."""
    whole = verdicts[verdicts["reason"].isna()]
    if whole.empty:
        return not_judged("latency", "there is no video to time")
    usual = whole.sort_values("duration", key=lambda x: (x - x.median()).abs())[:TIMED_VIDEOS]
    detector, rates = Detector(layout.MODEL), []
    for path in [usual["path"].iloc[0], *usual["path"]]:
        start = time.perf_counter()
        duration = detector.predict(path).duration
        rates.append((time.perf_counter() - start) / duration)
    return at_most(
        "latency", "the time to score a second of video", pd.Series(rates[1:]).median(), limit
    )
