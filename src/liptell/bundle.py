"""The model folder: `weights.safetensors`, and in `model.json` all that is needed to use them."""

import hashlib
import json
import math
import os
from pathlib import Path
from typing import Any, Literal

from liptell.clips.spec import ClipSpec
from liptell.core.errors import LiptellError
from liptell.core.schema import Record, explained
from liptell.core.settings import CalibrationSettings

FORMAT = 1
CARD = "model.json"
WEIGHTS = "weights.safetensors"

Precision = Literal["fp32", "bf16", "int8"]


class Calibration(Record):
    slope: float
    intercept: float
    cut: float
    """The threshold, as one of the network's own logits."""
    fake_share: float
    false_alarm_rate: float

    def probability(self, logit: float) -> float:
        return (1 + math.tanh((self.slope * logit + self.intercept) / 2)) / 2

    @property
    def settings(self) -> CalibrationSettings:
        return CalibrationSettings(
            fake_share=self.fake_share, false_alarm_rate=self.false_alarm_rate
        )

    @property
    def threshold(self) -> float:
        return self.probability(self.cut)


class Member(Record):
    family: str
    code: str | None = None
    """For a workspace's own family, the digest of the code that it was trained with."""
    config: dict[str, Any]
    share: float
    """Of the model's logit. A model of one family has one member, with all of it."""
    typical_real: float
    """Its median logit for real validation videos, which stands in when it can examine nothing."""


class ModelCard(Record):
    format: int = FORMAT
    members: list[Member]
    clip_spec: ClipSpec
    calibration: Calibration
    precision: Precision = "fp32"
    """The lowest that left the scores of validation videos as they were."""
    demo: bool
    version: int | None = None
    """In the registry that the folder was taken from."""
    seen_speakers: list[str]
    """`speaker_mark` of all who were in the pretraining, training or validation split."""

    @property
    def family(self) -> str:
        return "+".join(member.family for member in self.members)

    def write(self, folder: Path) -> None:
        (folder / CARD).write_text(self.model_dump_json(indent=2) + "\n", "utf-8")


def names_a_folder(ref: str | int | os.PathLike[str]) -> bool:
    """`champion` and numbers always mean the registry, whatever folders happen to be here."""
    in_registry = not isinstance(ref, os.PathLike) and (ref == "champion" or str(ref).isdigit())
    return not in_registry and Path(str(ref), CARD).is_file()


def read_card(folder: Path) -> ModelCard:
    try:
        fields = json.loads((folder / CARD).read_bytes())
    except ValueError as error:
        raise LiptellError(f"{folder / CARD} is not valid JSON: {error}") from None
    if isinstance(fields, dict) and fields.get("format") != FORMAT:
        raise LiptellError(
            f"{folder} is in model format {fields.get('format')}, and this release of liptell "
            f"reads format {FORMAT}. Upgrade liptell."
        )
    with explained(folder / CARD):
        return ModelCard.model_validate(fields)


def speaker_mark(speaker: str) -> str:
    """Enough to recognise a name again, without listing people in every copy of a model."""
    return hashlib.sha256(speaker.encode()).hexdigest()[:12]
