"""What a retraining run did: as its final state, as a Prefect artifact, and for the webhook."""

from typing import Any, Self

from prefect.artifacts import create_markdown_artifact
from prefect.client.schemas.objects import FlowRun, State
from prefect.runtime import flow_run
from prefect.states import Completed

from liptell.core.errors import LiptellError
from liptell.core.progress import console
from liptell.registry.versions import Version
from liptell.workspace.addresses import without_secrets
from liptell.workspace.intake import Intake
from liptell.workspace.webhook import notify

QUIET = ("Unchanged", "CoolingDown", "Skipped", "Stopped")
"""Outcomes that the webhook does not hear of, unless a batch was refused."""
FIGURES = {"auc": "AUC", "recall": "Recall", "false_alarm_rate": "False alarms"}


class Summary:
    """Published when its block ends, however that ends."""

    def __init__(self) -> None:
        self.outcome, self.headline = "", ""
        self.notes: list[str] = []
        self.intake = Intake()
        self.candidate: Version | None = None

    def __enter__(self) -> Self:
        return self

    def end(self, outcome: str, headline: str) -> State[Any]:
        self.outcome, self.headline = outcome, headline
        return Completed(name=outcome, message=headline, data=self.candidate)

    def conclude(self, judged: bool, promoted: bool, held_back: str | None) -> State[Any]:
        """From what this run did with the candidate."""
        assert self.candidate
        name = f"Version {self.candidate.version}"
        if not held_back:
            return self.end("Promoted" if promoted else "Unchanged", f"{name} is the champion.")
        outcome = "Unchanged" if not judged else "HeldBack" if self.candidate.passed else "Refused"
        return self.end(outcome, f"{name} is registered but is not the champion: {held_back}.")

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if isinstance(error, Exception):
            if self.headline:  # it got as far as pushing
                console.print(self.headline)
            self.notes += filter(None, [self.headline, *getattr(error, "__notes__", [])])
            self.end("Failed", str(error) or type(error).__name__)
        elif error:
            self.end("Stopped", "The run was stopped. The next one goes on from here.")
        for line in self._intake_lines():
            console.print(line)
        if self.outcome not in QUIET or self.intake.refused:
            text, version = f"liptell: {self.outcome}. {self._text()}", self.candidate
            try:
                notify(
                    text, outcome=self.outcome, version=version and version.version, run=flow_run.id
                )
            except LiptellError as fault:  # which does not fail the run
                self.notes.append(str(fault))
                console.print(str(fault))
        create_markdown_artifact(self._markdown(), "retraining", self.outcome)

    def _intake_lines(self) -> list[str]:
        removed = self.intake.removed
        return [
            *[f"Videos taken out, as deleted from the log: {removed}."] * bool(removed),
            *(
                f"Videos taken in from {name}: {count}."
                for name, count in self.intake.taken.items()
            ),
            *(f"Left out {name}: {why}" for name, why in self.intake.refused.items()),
        ]

    def _text(self) -> str:
        return without_secrets("\n".join([self.headline, *self._intake_lines(), *self.notes]))

    def _markdown(self) -> str:
        # As a code block, since names and messages are users' text.
        lines = [f"# {self.outcome}", "", *(f"    {line}" for line in self._text().splitlines())]
        if version := self.candidate:
            figures = version.evaluation["overall"]
            row = {"Version": version.version, "Gate": "passed" if version.passed else "refused"}
            row["Test videos"] = figures["real"] + figures["fake"]
            for key, name in FIGURES.items():
                row[name] = "-" if figures[key] is None else f"{figures[key]:.3f}"
            cells = list(row), ["---"] * len(row), list(map(str, row.values()))
            lines += ["", *(f"| {' | '.join(each)} |" for each in cells)]
        return "\n".join(lines)


def report_crash(flow: object, flow_run: FlowRun, state: State[Any]) -> None:
    """A hook, which the worker calls even if the flow's process was killed."""
    notify(
        without_secrets(f"liptell: Crashed. {state.message}"),
        outcome="Crashed",
        version=None,
        run=str(flow_run.id),
    )
