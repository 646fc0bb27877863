"""A video as models see it: face crops and sound on one clock, which starts at the first frame."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from liptell.clips.facts import FileFacts
from liptell.clips.spec import SAMPLE_RATE, View
from liptell.clips.spool import Spool
from liptell.core.schema import Record

MIN_SECONDS = 0.5
"""The shortest stretch that is worth examining."""
EDGE_SECONDS = 0.06
"""Of the sound's beginning and end, which no model hears: silence and a codec's start-up there
tell how a file was made, and in some data sets that gives the label away."""
MIN_DURATION = MIN_SECONDS + 2 * EDGE_SECONDS
MIN_COVERAGE = 0.5
"""The share of a video that must have been examined before it can be called real."""

Span = tuple[float, float]
Reason = Literal["damaged", "no_video", "no_audio", "too_short", "no_face", "no_speech"]
REASONS: dict[Reason, str] = {
    "damaged": "part of the file is missing or will not decode",
    "no_video": "there is no picture",
    "no_audio": "there is no sound",
    "too_short": f"it is shorter than {MIN_DURATION:g} s",
    "no_face": "no face is in view for most of it",
    "no_speech": "too little speech is heard with the face",
}


def ticks(span: Span, fps: float) -> range:
    """The frame numbers `i` for which `start <= i / fps < end`."""
    start, end = span
    return range(math.ceil(start * fps - 1e-6), math.ceil(end * fps - 1e-6))


def seconds(spans: Iterable[Span]) -> float:
    return sum(end - start for start, end in spans)


def overlap(first: Sequence[Span], second: Sequence[Span]) -> list[Span]:
    """The stretches, of at least `MIN_SECONDS`, that two sorted lists of spans share."""
    shared, i, j = [], 0, 0
    while i < len(first) and j < len(second):
        start, end = max(first[i][0], second[j][0]), min(first[i][1], second[j][1])
        if end - start >= MIN_SECONDS:
            shared.append((start, end))
        if first[i][1] < second[j][1]:
            i += 1
        else:
            j += 1
    return shared


def compress(crop: NDArray[np.uint8], jpeg_quality: int | None) -> bytes:
    """Encode one (height, width, 3) RGB picture."""
    bgr = cv2.cvtColor(crop, cv2.COLOR_RGB2BGR)
    if jpeg_quality is None:
        return cv2.imencode(".png", bgr)[1].tobytes()
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, jpeg_quality])[1].tobytes()


@dataclass(frozen=True)
class Frames:
    """The crops of one view, compressed one by one and joined.

    They are compressed as they are cut, in serving too, so that a model sees the same pixels from
    a file as from the store. A moment without a face has no bytes and cannot be decoded.
    """

    data: NDArray[np.uint8] | Spool
    offsets: NDArray[np.int64]

    @classmethod
    def join(cls, crops: Sequence[bytes]) -> Self:
        offsets = np.cumsum([0, *map(len, crops)], dtype=np.int64)
        return cls(np.frombuffer(bytearray().join(crops), np.uint8), offsets)

    def decode(self, numbers: Iterable[int]) -> NDArray[np.uint8]:
        """The frames with these numbers, as (frames, size, size, 3) RGB."""
        crops = (self.data[self.offsets[i] : self.offsets[i + 1]] for i in numbers)
        return np.array([cv2.imdecode(crop, cv2.IMREAD_COLOR_RGB) for crop in crops], np.uint8)


class Findings(Record):
    """What reading a video found out about it. Times are in seconds."""

    duration: float
    face_spans: tuple[Span, ...]
    """Stretches in each of which one face was followed without a break."""
    speech_spans: tuple[Span, ...]
    reason: Reason | None
    """Why this video can never be called real, if there is such a reason."""
    warnings: tuple[str, ...]
    facts: FileFacts | None = None
    """None for a clip that was made in memory."""

    @property
    def spans(self) -> list[Span]:
        """The stretches with both a face and speech."""
        return overlap(self.face_spans, self.speech_spans)


@dataclass(frozen=True)
class Clip:
    frames: Mapping[View, Frames]
    audio: NDArray[np.int16]
    """Mono at `SAMPLE_RATE`, as long as the video; zero where the file has none."""
    findings: Findings
    features: Mapping[str, NDArray[np.float16]] = field(default_factory=dict)
    """What a family's frozen encoders made of it, where that has been stored."""

    def sound(self, span: Span) -> NDArray[np.int16]:
        return self.audio[round(span[0] * SAMPLE_RATE) : round(span[1] * SAMPLE_RATE)]
