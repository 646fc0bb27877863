"""How a video is turned into a clip. A model carries the specification it was trained on."""

from typing import Literal, NamedTuple

from pydantic import Field

from liptell.core.schema import Record
from liptell.core.settings import JpegQuality

SAMPLE_RATE = 16_000

Region = Literal["head", "face", "mouth"]


class Framing(NamedTuple):
    """In heights of the face: a crop's side, and how far it is lowered from the region's centre."""

    side: float
    drop: float


FRAMING: dict[Region, Framing] = {
    "head": Framing(1.8, 0.04),
    "face": Framing(1.1, 0.04),
    "mouth": Framing(0.55, 0.04),
}
MOUTH_BELOW_CENTRE = 0.23
"""Of a face that looks at the camera."""


class View(Record):
    """Square crops of one region of the tracked face. Frame `i` shows the time `i / fps`."""

    fps: float = Field(gt=0, le=60)
    size: int = Field(ge=16, le=512)
    region: Region = "face"

    @property
    def name(self) -> str:
        return f"{self.region}-{self.size}px-{self.fps:g}fps"


class ClipSpec(Record):
    views: tuple[View, ...]
    jpeg_quality: JpegQuality
    """None keeps the crops losslessly, as PNG."""
