"""X3A's entry in params.yaml."""

from typing import Any, ClassVar, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from liptell.core.schema import Record
from liptell.core.settings import Weights
from liptell.family.config import Crops, FamilyConfig

X3dSize = Literal["tiny", "XS", "S", "M", "L"]
AasistSize = Literal["tiny", "L", "full"]


class Input(Crops):
    frames: PositiveInt
    sampling: Literal["windows", "whole"] = "windows"
    """`windows` slides `frames` frames and their sound along a video, and so can say where it is
    fake. `whole`, as in the paper, reads that many evenly spaced frames and the whole waveform."""
    audio_seconds: float = Field(default=10, ge=0.5, le=30)
    """With `whole`: training cuts or repeats each waveform to this, and pads none."""

    @model_validator(mode="after")
    def _aasist_has_enough_to_pool(self) -> Self:
        if self.sampling == "windows" and self.frames / self.fps < 0.16:
            raise ValueError("a window of `frames` at `fps` must last at least 0.16 s")
        return self


class Networks(Record):
    video: X3dSize
    audio: AasistSize
    """`tiny` is ours in both, for training from scratch on a CPU."""
    video_weights: Weights | None = None
    audio_weights: Weights | None = None


class Config(FamilyConfig):
    ablations: ClassVar[dict[str, dict[str, Any]]] = {
        "max": {"fusion": "max"},
        "decision OR": {"fusion": "decision"},
    }

    input: Input
    backbone: Networks
    pretrain: None
    fusion: Literal["or", "max", "decision"] = "or"
    """The probabilistic OR, the larger probability, or an OR of the streams' decisions at 0.5."""
