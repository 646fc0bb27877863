"""What a retraining run did: as its final state, as a Prefect artifact, and for a webhook."""

import html
import json
import os
import textwrap
import urllib.request
from http.client import HTTPException
from types import TracebackType
from typing import Any, Self
from urllib.error import HTTPError

from prefect.artifacts import create_markdown_artifact
from prefect.runtime import flow_run
from prefect.states import Completed, State

from liptell.core.progress import console
from liptell.registry.versions import Version
from liptell.workspace.intake import Intake

WEBHOOK = "LIPTELL_WEBHOOK_URL"
"""The environment variable that holds it. It is a secret, so no message shows it."""
QUIET = ("Unchanged", "CoolingDown", "Skipped")
"""Outcomes that the webhook does not hear of, unless a batch was refused."""
FIGURES = {"auc": "AUC", "recall": "Recall", "false_alarm_rate": "False alarms"}


class Summary:
    """Published when its block ends, however that ends."""

    def __init__(self) -> None:
        self.outcome, self.headline = "Failed", ""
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

    def __exit__(self, kind: object, error: BaseException | None, _: TracebackType | None) -> None:
        if isinstance(error, Exception):
            self.notes += filter(None, [self.headline, *getattr(error, "__notes__", [])])
            self.end("Failed", str(error) or type(error).__name__)
        elif error:
            self.end("Stopped", "The run was stopped. The next one goes on from here.")
        for line in self._intake_lines():
            console.print(line)
        if (self.outcome not in QUIET or self.intake.refused) and (fault := self._notify()):
            self.notes.append(fault)
            console.print(fault)
        create_markdown_artifact(self._markdown(), "retraining", self.outcome)

    def _intake_lines(self) -> list[str]:
        return [
            *(f"Took in {count} videos from {name}." for name, count in self.intake.taken.items()),
            *(f"Left out {name}: {why}" for name, why in self.intake.refused.items()),
        ]

    def _text(self) -> str:
        return "\n".join([self.headline, *self._intake_lines(), *self.notes])

    def _markdown(self) -> str:
        # As a code block, since names and messages are users' text.
        lines = [
            f"# {self.outcome}",
            "",
            textwrap.indent("\n".join(self._text().splitlines()), "    "),
        ]
        if version := self.candidate:
            figures = version.evaluation["overall"]
            row = {"Version": version.version, "Gate": "passed" if version.passed else "refused"}
            row |= {"Test videos": figures["real"] + figures["fake"]}
            for key, name in FIGURES.items():
                row[name] = "-" if figures[key] is None else f"{figures[key]:.3f}"
            cells = row, ["---"] * len(row), map(str, row.values())
            lines += ["", *(f"| {' | '.join(each)} |" for each in cells)]
        return "\n".join(lines)

    def _notify(self) -> str | None:
        """Returns what went wrong, which does not fail the run."""
        if not (url := os.environ.get(WEBHOOK)):
            return None
        if not url.startswith(("http://", "https://")):
            return f"{WEBHOOK} is not an http or https address."
        message = {
            # Chat services read <...> as a link or a mention.
            "text": html.escape(f"liptell: {self.outcome}. {self._text()}", quote=False),
            "outcome": self.outcome,
            "version": self.candidate and self.candidate.version,
            "run": flow_run.id,
        }
        try:  # not with httpx, which logs the address
            body, headers = json.dumps(message).encode(), {"Content-Type": "application/json"}
            urllib.request.urlopen(urllib.request.Request(url, body, headers), timeout=10).close()
        except (OSError, HTTPException, ValueError) as error:
            cause = error.code if isinstance(error, HTTPError) else type(error).__name__
            return f"The webhook failed ({cause})."
        return None
