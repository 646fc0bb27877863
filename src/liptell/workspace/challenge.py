"""The gate's checks that depend on the moment: this machine's speed, and today's champion."""

import time
from contextlib import chdir
from pathlib import Path

import pandas as pd
from mlflow.exceptions import MlflowException

from liptell.core import layout
from liptell.core.errors import LiptellError
from liptell.core.settings import Params, read_params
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
        if champion := registry.champion():
            checks += _against(champion, registry, verdicts, params)
        else:
            checks.append(not_judged("champion", "there is no champion to compare with"))
        decision = Decision.of(checks, champion.version if champion else None)
        report = Report.model_validate_json(layout.REPORT_DATA.read_bytes())
        report.write(layout.MODEL_CARD, decision)
    return decision


def _against(
    champion: Version, registry: Registry, verdicts: pd.DataFrame, params: Params
) -> list[Check]:
    try:
        detector = load(champion.version)
        with registry.report(champion, layout.TRIAL.name) as file:
            earlier = untouched(pd.read_parquet(file))
    except (LiptellError, MlflowException, OSError) as error:
        # Refused and registered, the candidate can still be promoted by hand over a broken one.
        return [require("champion", False, f"the champion could not be loaded: {error}")]
    theirs = rescore(detector, earlier, verdicts)
    return list(compare(verdicts, theirs, params.gate, params.calibration))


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
