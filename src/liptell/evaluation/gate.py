"""The checks that depend on nothing but a candidate's verdicts."""

from collections.abc import Iterator

import pandas as pd

from liptell.core.settings import CalibrationSettings, GateSettings, SliceLimits, StressLimits
from liptell.datasets.labels import independent_groups, recordings
from liptell.datasets.manifest import UNNAMED
from liptell.evaluation.audit import leaning
from liptell.evaluation.decision import Check, Decision, at_least, at_most, not_judged, require
from liptell.evaluation.results import FACTS, SEEN, Slices, slices
from liptell.evaluation.robustness import TRIMMED, Robustness, robustness, untouched
from liptell.metrics.ranking import auc
from liptell.metrics.shortcuts import FOLDS, guess_out_of_fold
from liptell.metrics.summary import Figures, figures

UNBEATABLE = 0.98
"""File facts with this AUC leave no real and fake videos that are alike enough to compare."""
LASTING = ["width", "height", "frame_rate", "duration"]
"""The facts that no stress makes alike."""
MIN_EXPECTED_HITS = 3
"""In a slice too thin to expect this many at the floor of recall, catching none could be luck."""


def decide(trial: pd.DataFrame, gate: GateSettings, settings: CalibrationSettings) -> Decision:
    """From verdicts on videos that chose nothing in the model, as they are and under stress."""
    verdicts = untouched(trial)
    enough = enough_videos(verdicts, gate.min_videos)
    checks = [enough, *_speakers(verdicts, gate.need_speakers)]
    if enough.outcome == "passed":
        overall = figures(verdicts, settings, intervals=False)
        stressed = robustness(trial, settings, intervals=False)
        sliced = slices(verdicts, settings, gate.slices.min_videos, intervals=False)
        checks += [
            *_overall(overall, gate),
            *_shortcuts(verdicts, stressed, gate),
            *_stresses(stressed, gate.stress),
            *_slices(sliced, overall.real, gate.slices),
        ]
    return Decision.of(checks)


def enough_videos(verdicts: pd.DataFrame, needed: int) -> Check:
    # However many videos were forged from one original, they are only that much evidence.
    origins = recordings(verdicts)
    real, fake = (origins[verdicts["label"] == label].nunique() for label in ("real", "fake"))
    counted = f"{real} real and {fake} fake videos"
    if min(real, fake) >= needed:
        return require("data", True, f"judged on {counted}")
    return require(
        "data", False, f"too little data to judge: {counted}, and {needed} of each are needed"
    )


def _speakers(verdicts: pd.DataFrame, needed: bool) -> Iterator[Check]:
    leaked = sorted(set(verdicts["speaker"][verdicts[SEEN]]))
    yield require(
        "data",
        not leaked,
        f"the model was trained or tuned on {len(leaked) or 'none'} of the speakers that it is "
        "judged on" + (f", such as '{leaked[0]}'" if leaked else ""),
    )
    if unnamed := verdicts["speaker"].str.startswith(UNNAMED).sum():
        finding = f"{unnamed} videos name no speaker, so the model may have met the people in them"
        advice = " (add a `speaker` column, or turn off gate.need_speakers)"
        yield require("data", False, finding + advice) if needed else not_judged("data", finding)


def _overall(result: Figures, gate: GateSettings) -> list[Check]:
    return [
        at_least("overall", "AUC", result.auc, gate.min_auc),
        at_least("overall", "recall", result.recall, gate.min_recall),
        at_most(
            "overall", "the false-alarm rate", result.false_alarm_rate, gate.max_false_alarm_rate
        ),
        at_most("overall", "the inconclusive share", result.inconclusive, gate.max_inconclusive),
        at_most(
            "overall", "the calibration error", result.calibration_error, gate.max_calibration_error
        ),
    ]


def _shortcuts(
    verdicts: pd.DataFrame, stressed: Robustness | None, gate: GateSettings
) -> Iterator[Check]:
    if (found := leaning(verdicts)) is None:
        yield not_judged("shortcuts", "file facts were not compared with the model")
        return
    facts = f"file facts alone reach an AUC of {found.shortcut_auc:.3f}"
    floor = gate.min_auc - gate.stress.max_auc_drop
    if found.shortcut_auc < UNBEATABLE:
        # Facts that give most labels away are hard to beat outright, and prove nothing by it.
        name = f"{facts}; with them balanced between the classes, the model's"
        lead = found.balanced_auc - found.balanced_shortcut_auc
        yield at_least("shortcuts", name, found.balanced_auc, floor)
        yield at_least("shortcuts", f"{name} lead", lead, gate.min_lead_over_shortcuts)
    elif (lasting := _lasting_auc(verdicts)) >= UNBEATABLE:
        finding = (
            f"resolution, frame rate and length alone reach an AUC of {lasting:.3f}, so nothing "
            "can show that the model does without them (add real and fake videos that are alike)"
        )
        yield require("shortcuts", False, finding)
    else:
        name = f"{facts}; with edge silence trimmed and one encoding for all, the model's"
        yield at_least(
            "shortcuts", name, stressed.stressed[TRIMMED].auc if stressed else None, floor
        )


def _lasting_auc(verdicts: pd.DataFrame) -> float:
    rows = verdicts.dropna(subset=FACTS)
    facts, fake = pd.DataFrame(list(rows[FACTS]))[LASTING], (rows["label"] == "fake").to_numpy()
    guesses = guess_out_of_fold(facts.to_numpy(float), fake, independent_groups(rows, FOLDS))
    return auc(guesses[fake], guesses[~fake])


def _stresses(found: Robustness | None, limits: StressLimits) -> Iterator[Check]:
    if found is None:
        yield require("robustness", False, "robustness could not be measured")
        return
    changes = (
        ("the drop in AUC", "auc", -1, limits.max_auc_drop),
        ("the drop in recall", "recall", -1, limits.max_error_rise),
        ("the rise in false alarms", "false_alarm_rate", 1, limits.max_error_rise),
        ("the rise in inconclusive verdicts", "inconclusive", 1, limits.max_error_rise),
    )
    for stress, result in found.stressed.items():
        for name, figure, sign, limit in changes:
            before, after = getattr(found.untouched, figure), getattr(result, figure)
            # Rounded, or 0.55 - 0.35 would be over 0.2.
            change = None if None in (before, after) else round(sign * after - sign * before, 9)
            yield at_most("robustness", f"{stress}: {name}", change, limit)


def _slices(found: Slices, all_reals: int, limits: SliceLimits) -> Iterator[Check]:
    for column, values in found.items():
        for value, result in values.items():
            name = f"{column} '{value}'"
            has_reals = limits.min_videos <= result.real < all_reals
            if result.fake >= limits.min_videos:
                yield at_least("slices", f"{name}: AUC", result.auc, limits.min_auc)
                if result.fake * limits.min_recall >= MIN_EXPECTED_HITS:
                    yield at_least("slices", f"{name}: recall", result.recall, limits.min_recall)
            elif result.fake or not has_reals:
                yield not_judged("slices", f"{name} has only {result.fake} fake videos")
            if has_reals:
                rate, ceiling = result.false_alarm_rate, limits.max_false_alarm_rate
                yield at_most("slices", f"{name}: the false-alarm rate", rate, ceiling)
