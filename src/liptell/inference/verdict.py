"""What liptell says about a file, in Python, on the command line and over HTTP."""

from typing import Literal, Self

from liptell.clips.clip import Reason
from liptell.core.errors import MediaError
from liptell.core.schema import Published


class Segment(Published):
    start: float
    end: float
    score: float
    modality: Literal["video", "audio", "both"]


class ModelInfo(Published):
    family: str
    version: int | None
    demo: bool


class Verdict(Published):
    path: str
    label: Literal["real", "fake", "inconclusive"]
    score: float | None
    """The calibrated probability of fake; null if inconclusive."""
    threshold: float
    video_score: float | None
    audio_score: float | None
    """On the scale of `score`. Null if the model has one joint output, or could not examine it."""
    segments: list[Segment]
    duration: float
    analysed: float
    """The seconds that the model examined, of either stream."""
    reason: Reason | None
    warnings: list[str]
    model: ModelInfo


class Problem(Published):
    code: str
    message: str


class Failure(Published):
    """In place of a verdict, for a file that could not be read."""

    path: str
    error: Problem

    @classmethod
    def of(cls, path: str, error: MediaError) -> Self:
        return cls(path=path, error=Problem(code=error.code, message=error.message))
