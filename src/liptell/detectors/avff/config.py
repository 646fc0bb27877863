"""AVFF's entry in params.yaml. Every ablation in the paper is a switch here."""

from typing import Any, ClassVar, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from liptell.core.schema import Record
from liptell.core.settings import Weights
from liptell.family.config import Crops, FamilyConfig, Schedule

SLICES = 8
"""Both streams of a window are cut into this many slices of time."""
PATCH = 16
TUBE = 2
"""Frames to a video patch."""


class Input(Crops):
    """A window: `frames` crops, and a spectrogram of `audio_steps` by `mels` for the same time."""

    frames: int = Field(gt=0, multiple_of=SLICES * TUBE)
    size: int = Field(gt=0, le=512, multiple_of=PATCH)
    mels: int = Field(gt=0, le=128, multiple_of=PATCH)
    audio_steps: int = Field(gt=0, multiple_of=SLICES * PATCH)

    @property
    def video_grid(self) -> tuple[int, int, int]:
        return self.frames // TUBE, self.size // PATCH, self.size // PATCH

    @property
    def audio_grid(self) -> tuple[int, int]:
        return self.audio_steps // PATCH, self.mels // PATCH


class Stack(Record):
    """The size of a transformer."""

    width: int = Field(ge=8)
    depth: PositiveInt
    heads: PositiveInt

    @model_validator(mode="after")
    def _heads_share_the_width(self) -> Self:
        if self.width % self.heads:
            raise ValueError("width must be a multiple of heads")
        return self


class Encoders(Stack):
    pixels: Literal["raw", "motion"] = "raw"
    """`motion`, which is not in the paper, subtracts the window's mean picture from each frame."""
    video_weights: Weights | None = None
    audio_weights: Weights | None = None
    """Where to start from. The paper started from MARLIN and AudioMAE."""

    @model_validator(mode="after")
    def _published_encoders_read_raw_pixels(self) -> Self:
        if self.video_weights and self.pixels != "raw":
            raise ValueError("video_weights need `pixels: raw`")
        return self


class Pretrain(Schedule):
    decoder: Stack
    contrast: Literal["window", "slice"] = "window"
    """What the contrastive loss compares: means over the window, as in the paper, or each slice."""
    temperature: PositiveFloat = 0.05
    masks: Literal["complementary", "random"] = "complementary"
    fill: Literal["cross_modal", "mask_token"] = "cross_modal"
    contrastive_weight: NonNegativeFloat = 0.01
    reconstruction_weight: NonNegativeFloat = 1.0
    adversarial_weight: NonNegativeFloat = 0.1

    @model_validator(mode="after")
    def _something_is_learned(self) -> Self:
        if not (self.contrastive_weight or self.reconstruction_weight):
            raise ValueError("contrastive_weight and reconstruction_weight cannot both be 0")
        return self


class Classifier(Record):
    features: Literal["both", "unimodal", "cross_modal"] = "both"
    reduction: Literal["mlp", "mean"] = "mlp"
    agreement: bool = False
    """Not in the paper: the head also gets the product of the streams' features, slice by slice."""
    dropout: float = Field(default=0.1, ge=0, lt=1)


class Config(FamilyConfig):
    ablations: ClassVar[dict[str, dict[str, Any]]] = {
        "contrastive only": {"pretrain": {"reconstruction_weight": 0, "adversarial_weight": 0}},
        "mask tokens": {"pretrain": {"fill": "mask_token"}},
        "random masks": {"pretrain": {"masks": "random"}},
        "unimodal features": {"classifier": {"features": "unimodal"}},
        "cross-modal features": {"classifier": {"features": "cross_modal"}},
        "mean pooling": {"classifier": {"reduction": "mean"}},
    }

    input: Input
    backbone: Encoders
    pretrain: Pretrain | None
    classifier: Classifier = Classifier()
