"""The part of a family's configuration that the pipeline relies on."""

from typing import Any, ClassVar, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from liptell.clips.spec import SAMPLE_RATE, Region, View
from liptell.core.schema import Record

Aggregation = Literal["scan", "mean"]


class Crops(Record):
    """The crops that a family reads. Its `input` section adds to this."""

    fps: float = Field(ge=4, le=60)
    size: int = Field(ge=16, le=512)
    region: Region = "face"

    @model_validator(mode="after")
    def _frames_hold_whole_samples(self) -> Self:
        if SAMPLE_RATE % self.fps:
            raise ValueError(f"fps must divide {SAMPLE_RATE}, as 5, 10, 12.5 and 25 do")
        return self

    @property
    def view(self) -> View:
        return View(fps=self.fps, size=self.size, region=self.region)

    def samples(self, frames: int) -> int:
        return round(frames * SAMPLE_RATE / self.fps)


class Schedule(Record):
    """One phase of training: AdamW with a linear warm-up and a cosine decay."""

    epochs: PositiveInt
    """An epoch draws as many examples as there are training videos."""
    max_steps: PositiveInt | None = None
    batch_size: PositiveInt
    accumulate: PositiveInt = 1
    """Batches to a step of the optimiser."""
    learning_rate: PositiveFloat
    warmup: float = Field(default=0.08, ge=0, lt=1)
    """The share of the steps spent warming up."""
    weight_decay: float = Field(default=0.05, ge=0)
    validations: PositiveInt = 10
    """How often the whole phase is validated, at even intervals."""
    patience: PositiveInt = 5
    """Training stops after this many validations in a row bring no improvement."""


class FinetuneSchedule(Schedule):
    forged_share: float = Field(default=0, ge=0, le=1)
    """The share of examples that are forged on the spot from real videos, or are their twins."""
    forged_weight: PositiveFloat = 1
    """How often one of the `forge` stage's videos is drawn, against one of the data's own."""
    against_shortcuts: float = Field(default=0.5, ge=0, le=1)
    """The share of examples drawn so that file facts say nothing about their labels."""


class FamilyConfig(Record):
    """One entry under `families` in params.yaml.

    `dvc.yaml` repeats all of a family's stages when `input` or `backbone` changes, pretraining
    onwards for `pretrain`, and only fine-tuning onwards for anything else.
    """

    ablations: ClassVar[dict[str, dict[str, Any]]] = {}
    """The paper's ablation table: each row's changes to the entry."""

    input: Crops
    backbone: Record
    pretrain: Schedule | None
    finetune: FinetuneSchedule
    aggregation: Aggregation = "scan"
    """From logits over time to a clip's: the most suspicious stretch, or the papers' mean."""
