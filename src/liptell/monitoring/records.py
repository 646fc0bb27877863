"""What is kept of a prediction. No file name, picture or sound is in these."""

import secrets
import time
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal, Self

from pydantic import Field

from liptell.clips.clip import Reason
from liptell.clips.facts import FileFacts
from liptell.core.schema import Record
from liptell.inference.verdict import ModelInfo, Verdict

if TYPE_CHECKING:
    from liptell.inference.detector import Assessment

ID_PATTERN = r"^0[0-9a-f]{31}$"
Id = Annotated[str, Field(pattern=ID_PATTERN)]


def new_id() -> str:
    """The time in milliseconds, so that ids sort by age, and then 80 bits that no one can guess."""
    return f"{time.time_ns() // 10**6:012x}{secrets.token_hex(10)}"


def time_of(id_: str) -> datetime:
    return datetime.fromtimestamp(int(id_[:12], 16) / 1000, UTC)


class Entry(Record):
    kind: ClassVar[str]
    """Its folder in the log."""

    format: Literal[1] = 1
    id: Id


class Prediction(Entry):
    kind = "predictions"

    at: datetime
    model: ModelInfo
    label: Literal["real", "fake", "inconclusive"]
    reason: Reason | None
    score: float | None
    threshold: float
    video_score: float | None
    audio_score: float | None
    analysed: float
    facts: FileFacts
    embedding: list[float] | None

    @classmethod
    def of(cls, id_: str, assessment: Assessment) -> Self:
        verdict, embedding = assessment.answer, assessment.embedding
        assert isinstance(verdict, Verdict)
        assert assessment.facts
        return cls(
            id=id_,
            at=time_of(id_),
            facts=assessment.facts,
            embedding=None if embedding is None else [round(x, 5) for x in embedding.tolist()],
            **verdict.model_dump(include=set(cls.model_fields)),
        )


class Shadow(Prediction):
    """What a challenger made of the same upload. No caller saw it."""

    kind = "shadows"


class Feedback(Entry):
    """The truth about a prediction, as a caller gave it."""

    kind = "feedback"

    at: datetime
    label: Literal["real", "fake"]
    approved: bool = False
    """By the operator, for training. New feedback on the same id must be approved anew."""
    speaker: str | None = None
    """Given with the approval."""


class Deletion(Entry):
    """All that is left of a video that retraining may have taken in, so that it is taken out."""

    kind = "deletions"
