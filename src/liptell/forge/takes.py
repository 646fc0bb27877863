"""Forging one excerpt of a real clip. Files and augmentation both come through here."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from liptell.clips.clip import EDGE_SECONDS, Clip, Findings, Frames, Span, compress, ticks
from liptell.clips.label import Label
from liptell.clips.spec import SAMPLE_RATE, View
from liptell.core.settings import ForgeMethod
from liptell.forge.face import Video, mix, regenerate_mouth, self_blend
from liptell.forge.voice import Signal, resynthesise

WORD_SECONDS = (0.2, 0.7)
FADE_SECONDS = 0.04
MIN_SECONDS = 1.2
GRID = 0.4
"""Excerpts start with the first frame from a multiple of this."""

FACE_METHODS = {"mouth": regenerate_mouth, "blend": self_blend}


def usable_span(clip: Clip) -> Span | None:
    """The longest stretch to forge from, if there is one long enough."""
    if clip.findings.reason:
        return None
    start, end = max(clip.findings.spans, key=lambda span: span[1] - span[0])
    if start <= EDGE_SECONDS and clip.findings.face_spans[0][0] == 0:
        start = 0  # the forged clip leaves the edge out again
    start = math.ceil(start / GRID - 1e-6) * GRID
    return (start, end) if end - start >= MIN_SECONDS else None


@dataclass(frozen=True)
class Take:
    """An excerpt of one view, decoded. Its picture and its sound start together."""

    view: View
    video: Video
    audio: Signal

    @classmethod
    def cut(cls, clip: Clip, view: View, max_seconds: float, rng: np.random.Generator) -> Self:
        start, end = _excerpt(clip, max_seconds, rng)
        frames = ticks((start, end), view.fps)
        audio = _signal(clip, (frames.start / view.fps, end))
        return cls(view, clip.frames[view].decode(frames), audio)

    @property
    def duration(self) -> float:
        return len(self.audio) / SAMPLE_RATE

    def as_clip(self, jpeg_quality: int | None) -> Clip:
        return Clip(
            {self.view: Frames.join([compress(x, jpeg_quality) for x in self.video])},
            (self.audio * 2**15).clip(-(2**15), 2**15 - 1).astype(np.int16),
            Findings(
                duration=self.duration,
                face_spans=((0, self.duration),),
                speech_spans=((EDGE_SECONDS, self.duration - EDGE_SECONDS),),
                reason=None,
                warnings=(),
            ),
        )


def voice_of(donor: Clip, max_seconds: float, rng: np.random.Generator) -> Signal:
    return _signal(donor, _excerpt(donor, max_seconds, rng))


def forge(
    take: Take, method: ForgeMethod, donor: Signal, rng: np.random.Generator
) -> tuple[Take, Label]:
    """Fake a take, all of it or, for a `_word` method, the length of a word. `dub` uses `donor`."""
    kind, word = method.removesuffix("_word"), method.endswith("_word")
    span = _word(take.audio, rng) if word else (-1.0, take.duration + 1)
    label = Label(True, kind in FACE_METHODS, kind == "vocoder", (span,) if word else ())
    if kind == "vocoder":
        return _splice(take, resynthesise(take.audio, rng), span), label
    if kind == "dub":
        # A word is replaced by speech, not by one of the donor's pauses.
        start = round((_word(donor, rng)[0] - span[0]) * SAMPLE_RATE) if word else 0
        return _splice(take, looped(donor, start, len(take.audio)), span), label

    view, video = take.view, take.video
    altered = FACE_METHODS[kind](video, view.region, np.random.default_rng(rng.integers(2**62)))
    weights = _fade((np.arange(len(video)) + 0.5) / view.fps, span)
    for i in np.flatnonzero(weights < 1):
        altered[i] = mix(video[i], altered[i], np.full(video.shape[1:3], weights[i]))
    return replace(take, video=altered), label


def with_joins(
    take: Take, method: ForgeMethod | None, donor: Signal, rng: np.random.Generator
) -> tuple[Take, Label]:
    """A fake or, with no method, its real twin. Either way a word is joined into its sound."""
    made, label = forge(take, method, donor, rng) if method else (take, Label(False))
    return made if label.segments and not label.video else _rejoined(made, rng), label


def looped(audio: Signal, start: int, length: int) -> Signal:
    """`length` samples from `start`, fading from the end back into the beginning as needed."""
    fade = round(FADE_SECONDS * SAMPLE_RATE)
    weight = np.linspace(0, 1, fade, dtype=np.float32)
    loop = audio[:-fade].copy()
    loop[:fade] = np.sqrt(weight) * audio[:fade] + np.sqrt(1 - weight) * audio[-fade:]
    return loop.take(start + np.arange(length), mode="wrap")


def half_turned(audio: Signal) -> Signal:
    """From its middle round to its middle, so that it no longer fits its own picture."""
    return looped(audio, len(audio) // 2, len(audio))


def _excerpt(clip: Clip, max_seconds: float, rng: np.random.Generator) -> Span:
    span = usable_span(clip)
    assert span
    places = int(max(span[1] - span[0] - max_seconds, 0) / GRID) + 1
    start = span[0] + GRID * int(rng.integers(places))
    return start, min(span[1], start + max_seconds)


def _signal(clip: Clip, span: Span) -> Signal:
    return (clip.sound(span) / 2**15).astype(np.float32)


def _rejoined(take: Take, rng: np.random.Generator) -> Take:
    """A word replaced by itself a few milliseconds late: joins, and nothing else changed."""
    return _splice(take, np.roll(take.audio, rng.integers(16, 80)), _word(take.audio, rng))


def _word(audio: Signal, rng: np.random.Generator) -> Span:
    """A span of a word's length, centred on speech."""
    duration, length = len(audio) / SAMPLE_RATE, rng.uniform(*WORD_SECONDS)
    energy = np.square(audio, dtype=np.float64).cumsum()
    centre = np.searchsorted(energy, rng.uniform(0.05, 0.95) * energy[-1]) / SAMPLE_RATE
    start = float(np.clip(centre - length / 2, 0.1, duration - length - 0.1))
    return round(start, 3), round(start + length, 3)


def _fade(times: NDArray[np.float64], span: Span) -> NDArray[np.float32]:
    """1 within the span and 0 outside it, crossing one half at its ends."""
    inside = np.minimum(times - span[0], span[1] - times)
    return np.asarray((inside / FADE_SECONDS + 0.5).clip(0, 1), np.float32)


def _splice(take: Take, new: Signal, span: Span) -> Take:
    """Cross-fade to `new` for the span, at the loudness of what it replaces."""
    weight = _fade(np.arange(len(new)) / SAMPLE_RATE, span)
    gain = np.linalg.norm(weight * take.audio) / (np.linalg.norm(weight * new) + 1e-9)
    audio = np.sqrt(1 - weight) * take.audio + np.sqrt(weight) * gain * new
    return replace(take, audio=audio.astype(np.float32))
