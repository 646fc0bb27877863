"""One drift check: the predictions since the last one, and the feedback so far."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Literal, Self

import pandas as pd

from liptell.core.errors import LiptellError
from liptell.core.settings import MonitorSettings, Params
from liptell.metrics.summary import Figures, figures
from liptell.monitoring.dashboard import Dashboard
from liptell.monitoring.drift import Finding, compare
from liptell.monitoring.embeddings import with_embedding_signals
from liptell.monitoring.labelling import Suggestion, worth_labelling
from liptell.monitoring.log import CHECKS, PredictionLog
from liptell.monitoring.mix import mixed, usual_share
from liptell.monitoring.records import Entry, Feedback, Id, Prediction, new_id, time_of
from liptell.monitoring.report import Subject, snapshot
from liptell.monitoring.signals import errors, observations

MAX_WINDOW = 2000
"""The latest so many. More would find nothing that reaches the least effect worth an alarm."""
CHECKS_RECALLED = 100


class Check(Entry):
    """One that found anything new is kept in the log, and the next starts where it ended."""

    kind = CHECKS

    at: datetime
    outcome: Literal["drift", "no_drift", "too_few"]
    summary: str
    version: int | None = None
    predictions: int = 0
    """The version's, since the last window."""
    through: Id | None = None
    """The last prediction of this window, or else of the one before."""
    fake_share: float | None = None
    """What the version's traffic was found to hold, unless that is set."""
    findings: list[Finding] = []  # noqa: RUF012
    performance: Figures | None = None
    """On the version's predictions that have feedback, whichever window they were in."""
    to_label: list[Suggestion] = []  # noqa: RUF012
    earlier: Self | None = None
    """With too few predictions, the last check that had an answer."""

    @property
    def moved(self) -> list[Finding]:
        """The furthest past its limit comes first."""
        moved = (finding for finding in self.findings if finding.moved)
        return sorted(moved, key=lambda finding: -finding.effect / finding.limit)


def check(
    log: PredictionLog,
    reference_of: Callable[[int], pd.DataFrame],
    dashboard: Dashboard,
    params: Params,
) -> Check:
    """Of the version that made the latest prediction: another's scores mean something else."""
    settings, at = params.monitor, datetime.now(UTC)
    if not (latest := log.read(Prediction, last=1)):
        summary = f"Not checked: there is no prediction in {log.address}."
        return Check(id=new_id(), at=at, outcome="too_few", summary=summary)
    if (version := latest[0].model.version) is None:
        raise LiptellError(
            "The latest prediction was made by a model folder with no version, which has no "
            "reference. Serve a registered version, or a folder from `liptell models export`."
        )
    history = log.read(Check, last=CHECKS_RECALLED)
    through = history[-1].through if history else None
    fresh = log.read(Prediction, time_of(through) if through else None, MAX_WINDOW)
    fresh = [each for each in fresh if each.id > (through or "")]
    window = [each for each in fresh if each.model.version == version]
    feedback = {each.id: each for each in log.read(Feedback, last=MAX_WINDOW)}
    known = [p for p in log.get_all(Prediction, list(feedback)) if p.model.version == version]
    enough = len(window) >= settings.min_window
    news = enough or any(not history or feedback[p.id].at > history[-1].at for p in known)

    def examine(subject: Subject, before: pd.DataFrame, now: pd.DataFrame) -> list[Finding]:
        found = compare(before, now, settings.min_effect)
        dashboard.add(snapshot(subject, version, before, now, found, settings.min_effect))
        return found

    findings, reference, truths = [], reference_of(version), _truths(known, feedback)
    share = settings.fake_share
    if share is None and history and history[-1].version == version:
        share = history[-1].fake_share
    if enough:
        seen = observations(window)
        share = usual_share(reference, seen) if share is None else share
        tables = with_embedding_signals(mixed(reference, share), seen)
        findings += examine("traffic", *tables)
    if news and known:
        findings += examine("feedback", errors(reference), errors(truths))
    moved = [finding for finding in findings if finding.moved]
    in_window = [finding for finding in moved if finding.group != "performance"]
    result = Check(
        id=new_id(),
        at=at,
        outcome="drift" if moved else "no_drift" if enough else "too_few",
        summary=_summary(version, len(window), len(fresh) - len(window), moved, settings),
        version=version,
        predictions=len(window),
        through=window[-1].id if enough else through,
        fake_share=share if settings.fake_share is None else None,
        findings=findings,
        performance=figures(truths, params.calibration) if known else None,
        to_label=worth_labelling(window, reference, in_window, feedback) if moved else [],
    )
    if news:
        log.add(result)
    answered = [each for each in history if each.outcome != "too_few"]
    if result.outcome == "too_few" and answered:
        return result.model_copy(update={"earlier": answered[-1]})
    return result


def _truths(known: list[Prediction], feedback: dict[str, Feedback]) -> pd.DataFrame:
    """As `figures` wants verdicts. No one knows who speaks, so each stands alone."""
    return observations(known).assign(
        label=[feedback[each.id].label for each in known],
        reason=[each.reason for each in known],
        speaker=range(len(known)),
    )


def _summary(
    version: int, count: int, others: int, moved: list[Finding], settings: MonitorSettings
) -> str:
    new = f"{count} new prediction{'s' * (count != 1)} of version {version}"
    if count >= settings.min_window:
        said = f"Drift in {new}." if moved else f"No drift in {new}."
    else:
        said = f"Not checked for drift: {new}, and a check needs {settings.min_window}."
    if any(finding.group == "performance" for finding in moved):
        said += " By the feedback, it makes more mistakes than it did on the reference."
    return said + (f" {others} of other versions were left out." if others else "")
