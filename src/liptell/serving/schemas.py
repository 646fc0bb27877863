"""The bodies of requests and answers."""

from datetime import datetime
from typing import TYPE_CHECKING, Literal, Self

from pydantic import Field

from liptell.core.schema import Published
from liptell.inference.timeline import Timeline
from liptell.inference.verdict import ModelInfo, Problem, Verdict
from liptell.monitoring.records import Id

if TYPE_CHECKING:
    from liptell.inference.detector import Assessment


class LoggedVerdict(Verdict):
    id: Id
    """For feedback, and for deletion."""
    timeline: Timeline | None = Field(default=None, exclude_if=lambda x: x is None)
    """If it was asked for, and anything was examined."""

    @classmethod
    def of(cls, id_: str, assessment: Assessment) -> Self:
        return cls(id=id_, timeline=assessment.timeline, **dict(assessment.answer))

    def shown(self, timeline: bool) -> Self:
        return self if timeline else self.model_copy(update={"timeline": None})


class Job(Published):
    id: Id
    """The same as its verdict's."""
    path: str
    status: Literal["queued", "running", "done", "failed"] = "queued"
    progress: float = Field(default=0, ge=0, le=1)
    attempts: int = 0
    verdict: LoggedVerdict | None = None
    error: Problem | None = None


class Truth(Published):
    id: Id
    label: Literal["real", "fake"]


class ServedModel(Published):
    model: ModelInfo
    loaded: datetime
    threshold: float
    fake_share: float
    """The share of fakes that scores assume."""
    false_alarm_rate: float
    """The budget that set the threshold."""
    device: str
    problem: str | None
    """Why the service is not following its alias."""
    shadow: ModelInfo | None
    keeps_videos: bool
    max_upload_bytes: int
