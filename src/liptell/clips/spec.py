"""How a video is turned into a clip. A model carries the specification it was trained on."""

from typing import Annotated, Literal

from pydantic import Field

from liptell.core.schema import Record

SAMPLE_RATE = 16_000

Region = Literal["face", "mouth"]
JpegQuality = Annotated[int, Field(ge=50, le=100)] | None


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
