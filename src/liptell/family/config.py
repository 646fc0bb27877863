"""The part of a family's configuration that the pipeline relies on."""

from abc import ABC, abstractmethod

from pydantic import Field, PositiveFloat, PositiveInt

from liptell.clips.spec import View
from liptell.core.schema import Record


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


class FamilyConfig(Record, ABC):
    """One entry under `families` in params.yaml.

    `dvc.yaml` repeats pretraining when `input`, `backbone` or `pretrain` changes, and only
    fine-tuning when anything else does.
    """

    input: Record
    backbone: Record
    pretrain: Schedule | None
    finetune: Schedule

    @property
    @abstractmethod
    def views(self) -> tuple[View, ...]:
        """The crops that this family reads."""
