"""The two streams' networks, and how their opinions are joined."""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from liptell.clips.clip import Clip, Span
from liptell.clips.spec import SAMPLE_RATE
from liptell.clips.windows import sliding_windows, stretches
from liptell.core.work import steps
from liptell.detectors.x3a.aasist import Aasist
from liptell.detectors.x3a.config import Config, Input
from liptell.detectors.x3a.x3d import X3d
from liptell.family.contract import Network
from liptell.family.evidence import Evidence, Modality, Trace, any_of, trace
from liptell.nn.spectrogram import level
from liptell.nn.transformer import mlp

SPEECH_LEVEL = 0.05
"""Waveforms are brought to this root mean square, so that a recording's gain says nothing."""
MAX_WAVEFORM_SECONDS = 30
"""Graph attention grows with the square of the length, so longer sound is read in pieces."""
PIXELS_A_BATCH = 128 * 224 * 224
SAMPLES_A_BATCH = 10 * SAMPLE_RATE
DECIDED = 4.0
"""The size of the logit that stands for a yes or a no."""


class Found(NamedTuple):
    spans: list[Span]
    logits: list[float]
    features: NDArray[np.float32]


def spaced_frames(clip: Clip, shape: Input) -> NDArray[np.int64]:
    """The numbers of `frames` frames, evenly spaced over all that show the face."""
    numbers = np.concatenate(stretches(clip.findings.face_spans, shape.view))
    return np.asarray(numbers[np.linspace(0, len(numbers) - 1, shape.frames).round().astype(int)])


class Model(Network):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = config
        self.x3d = X3d(config.backbone.video)
        self.video_head = mlp(self.x3d.width, self.x3d.width // 8, 1, dropout=0.3)
        self.aasist = Aasist(config.backbone.audio)

    def judge_video(self, video: Tensor) -> tuple[Tensor, Tensor]:
        """From (batch, frames, size, size, 3) uint8, logits and (batch, width) features.

        The logits are (batch, frames), or (batch, 1) for `whole`.
        """
        features = self.x3d(video, self.config.input.sampling == "windows")
        return self.video_head(features)[..., 0], features.mean(1)

    def judge_audio(self, audio: Tensor) -> tuple[Tensor, Tensor]:
        """From (batch, samples) at any level, (batch,) logits and (batch, width) features."""
        audio = audio.float()
        features = self.aasist.embed(audio * SPEECH_LEVEL / level(audio).clamp(min=1e-6))
        fake, genuine = self.aasist.classify(features).unbind(1)
        return fake - genuine, features

    def heavy(self) -> dict[Callable[..., Any], int | None]:
        sizes = self.config.backbone
        parts = (self.x3d.frames, None, sizes.video), (self.aasist.nodes, 1, sizes.audio)
        return {method: axis for method, axis, size in parts if size != "tiny"}

    def examine(self, clip: Clip) -> Evidence | None:
        """Each stream wherever it can be examined. Nothing is padded, so padding moves no score."""
        whole = self.config.input.sampling == "whole"
        readers: list[tuple[Modality, Callable[[Clip], Found | None]]] = [
            ("video", self._whole_video if whole else self._video_windows),
            ("audio", self._whole_audio if whole else self._audio_windows),
        ]
        found = {stream: read(clip) for stream, read in steps(readers)}
        traces: dict[Modality, Trace] = {
            stream: trace(each.spans, each.logits, clip.findings.duration, self.config.aggregation)
            for stream, each in found.items()
            if each
        }
        if not traces:
            return None
        widths = self.x3d.width, self.aasist.classes.in_features
        features = [
            each.features if each else np.zeros(width, np.float32)
            for each, width in zip(found.values(), widths, strict=True)
        ]
        logit = self.fuse([each.logit for each in traces.values()])
        return Evidence(logit, traces, np.concatenate(features))

    def fuse(self, logits: list[float]) -> float:
        if self.config.fusion == "or":
            return any_of(logits)
        highest = float(np.max(logits))
        if self.config.fusion == "max":
            return highest
        # A trace of the logit breaks ties, or one false alarm would put the threshold over all.
        return DECIDED * float(np.sign(highest)) + 1e-4 * highest

    def _video_windows(self, clip: Clip) -> Found | None:
        shape = self.config.input
        windows = sliding_windows(clip.findings.face_spans, shape.view, shape.frames, shape.frames)
        if not windows:
            return None
        size = max(PIXELS_A_BATCH // (shape.frames * shape.size**2), 1)
        judged = self.in_batches(self.judge_video, windows, lambda w: [w.video(clip)], size)
        return Found([span for window in windows for span in window.frame_spans], *judged)

    def _audio_windows(self, clip: Clip) -> Found | None:
        shape = self.config.input
        stride = math.ceil(shape.frames / 2)
        windows = sliding_windows(clip.findings.speech_spans, shape.view, shape.frames, stride)
        if not windows:
            return None
        size = math.ceil(SAMPLES_A_BATCH / shape.samples(shape.frames))
        judged = self.in_batches(self.judge_audio, windows, lambda w: [w.audio(clip)], size)
        return Found([window.span for window in windows], *judged)

    def _whole_video(self, clip: Clip) -> Found | None:
        shape = self.config.input
        runs = stretches(clip.findings.face_spans, shape.view)
        if not runs:
            return None
        video = clip.frames[shape.view].decode(spaced_frames(clip, shape))
        spans = [(run.start / shape.fps, run.stop / shape.fps) for run in runs]
        logit, features = self.in_batches(self.judge_video, [video], lambda x: [x], 1)
        return Found(spans, logit * len(spans), features)

    def _whole_audio(self, clip: Clip) -> Found | None:
        spans: list[Span] = []
        for start, end in clip.findings.speech_spans:
            edges = np.linspace(start, end, math.ceil((end - start) / MAX_WAVEFORM_SECONDS) + 1)
            spans += pairwise(edges.tolist())
        if not spans:
            return None
        # Each has its own length, so no two can share a batch.
        sounds = map(clip.sound, steps(spans))
        judged = [self.in_batches(self.judge_audio, [x], lambda x: [x], 1) for x in sounds]
        return Found(spans, [x for (x,), _ in judged], np.mean([x for _, x in judged], axis=0))
