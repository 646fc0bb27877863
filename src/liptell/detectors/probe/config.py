"""The probe's entry in params.yaml."""

from typing import Self

from pydantic import Field, NonNegativeFloat, PositiveInt, model_validator

from liptell.core.schema import Record
from liptell.core.settings import Weights
from liptell.family.config import Crops, FamilyConfig

PATCH = 14


class Input(Crops):
    size: int = Field(ge=4 * PATCH, le=512, multiple_of=PATCH)


class FaceEncoder(Record):
    """A DINOv2. Its first layers see texture, where fakes show; its last see who and what."""

    weights: Weights
    width: PositiveInt
    heads: PositiveInt
    layers: PositiveInt


class SpeechEncoder(Record):
    """A wav2vec 2.0 of the base layout, up to the input of its first transformer layer."""

    weights: Weights
    channels: PositiveInt
    width: int = Field(gt=0, multiple_of=16)


class Encoders(Record):
    face: FaceEncoder
    speech: SpeechEncoder


class Heads(Record):
    dropout: float = Field(default=0.1, ge=0, lt=1)
    ridge: NonNegativeFloat = 0.06
    """The weight of the linear probes' squared coefficients in the loss."""


class Config(FamilyConfig):
    input: Input
    backbone: Encoders
    pretrain: None
    heads: Heads = Heads()

    @model_validator(mode="after")
    def _trains_on_stored_features(self) -> Self:
        if self.finetune.forged_share:
            raise ValueError("the probe trains on stored features: use `forge`, not forged_share")
        return self
