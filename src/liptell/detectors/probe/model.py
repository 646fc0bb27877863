"""The probe: encoders, heads, and the probabilistic OR of what the heads find."""

import math
from collections.abc import Callable, Iterator
from typing import Any, cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from liptell.clips.clip import Clip, Span, ticks
from liptell.clips.label import STREAMS, Stream
from liptell.clips.windows import Window, stretches
from liptell.core.work import steps
from liptell.detectors.probe import measurements, wear
from liptell.detectors.probe.config import Config
from liptell.detectors.probe.encoders import Face, Speech
from liptell.detectors.probe.heads import (
    CHANNELS,
    CONTEXT_FRAMES,
    REACH,
    ChangeHead,
    LinearProbe,
    Standardise,
    SyncHead,
    around,
)
from liptell.family.contract import Network
from liptell.family.evidence import Evidence, Modality, Trace, any_of, trace
from liptell.nn.device import on_device
from liptell.nn.transformer import WORTH_COMPILING

CHUNK_SECONDS = 4
BLOCK_FRAMES = 500
"""The encoders, and the heads, read this much at a time, so their memory does not grow."""
OFF = -100.0
SUREST = 6.0
"""Of the change heads, in a short clip. What training never showed, such as a hand, is not
certainly fake. The limit rises with the length examined, as the price of looking does."""

Series = dict[str, Tensor]
"""Each is (frames, width) for a clip, and (batch, width, frames) for the heads."""
FEATURES: dict[Stream, tuple[str, ...]] = {
    "video": ("video", "texture", "lips"),
    "audio": ("audio", "spectrum"),
}
"""The first of each stream is its encoder's; the others are measurements."""


class Model(Network):
    change_offset: Tensor
    sync_offset: Tensor
    """Added to those heads' logits. Validation sets them, or turns the heads `OFF`."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config, dropout = config, config.heads.dropout
        self.face = Face(config.backbone.face, config.input.size).requires_grad_(False)
        self.speech = Speech(config.backbone.speech).requires_grad_(False)
        self.widths = {
            "video": self.face.outputs,
            "texture": measurements.TEXTURE,
            "lips": measurements.LIPS,
            "audio": self.speech.outputs,
            "spectrum": measurements.SPECTRUM,
        }
        self.probes = nn.ModuleDict({each: LinearProbe(self.widths[each]) for each in STREAMS})
        self.standard_voice = Standardise(self.speech.outputs)
        self.narrow_voice = nn.Linear(self.speech.outputs, CHANNELS, bias=False)
        self.video_change = ChangeHead(measurements.TEXTURE, dropout)
        self.audio_change = ChangeHead(CHANNELS, dropout)
        self.sync = SyncHead(dropout)
        self.register_buffer("change_offset", torch.tensor(0.0))
        self.register_buffer("sync_offset", torch.tensor(OFF))

    def probe(self, stream: Stream) -> LinearProbe:
        return cast("LinearProbe", self.probes[stream])

    def voice(self, vectors: Tensor) -> Tensor:
        """The few channels of the speech encoder's (..., width) vectors that show a change."""
        narrow: Tensor = self.narrow_voice(self.standard_voice(vectors))
        return narrow.float()

    def load_frozen(self) -> bool:
        self.face.load_published()
        self.speech.load_published()
        return True

    def heavy(self) -> dict[Callable[..., Any], int | None]:
        large = self.config.backbone.face.width >= WORTH_COMPILING
        return {self.face.mouths: 0, self.speech.layers: 1} if large else {}

    def encode(self, clip: Clip) -> dict[str, NDArray[np.float16]]:
        count = self._frames(clip)
        found = {name: np.zeros((count, width), np.float16) for name, width in self.widths.items()}
        for stream in STREAMS:
            for frames, chunk in self._chunks(clip, stream):
                for name, vectors in chunk.items():
                    found[name][frames] = vectors.cpu().numpy()
        found["wear"] = self._wear(clip, found["video"])
        return {feature_name(name): vectors for name, vectors in found.items()}

    def _wear(self, clip: Clip, vectors: NDArray[np.float16]) -> NDArray[np.float16]:
        """(copies, width): how far the face's mean vector moves in each of some worn copies."""
        run = max(self._runs(clip, "video"), key=len, default=range(0))
        run = run[max(len(run) - wear.FRAMES, 0) // 2 :][: wear.FRAMES]
        if len(run) < 3:
            return np.zeros((wear.COPIES, self.face.outputs), np.float16)
        video = clip.frames[self.config.input.view].decode(run)
        rng = np.random.default_rng(int(video.sum()))
        # The frames at either end have only one neighbour to show their motion.
        after = [self.face(self._tensor(wear.worn(video, rng)))[1:-1] for _ in range(wear.COPIES)]
        before = vectors[run.start + 1 : run.stop - 1].mean(0, np.float32)
        return np.asarray(torch.stack(after).mean(1).cpu().numpy() - before, np.float16)

    def examine(self, clip: Clip) -> Evidence | None:
        series, embedding = self._series(clip)
        fps, duration = self.config.input.fps, clip.findings.duration
        traces: dict[Modality, Trace] = {}
        modalities: list[Modality] = ["video", "audio", "both"]
        for modality in modalities if self.sync_offset > OFF else STREAMS:
            if runs := self._runs(clip, modality):
                surest = SUREST + math.log(max(sum(map(len, runs)) / CONTEXT_FRAMES, 1))
                logits = [x for run in runs for x in self._in_blocks(modality, series, run, surest)]
                spans = [(i / fps, (i + 1) / fps) for run in runs for i in run]
                traces[modality] = trace(spans, logits, duration, self.config.aggregation)
        if not traces:
            return None
        return Evidence(any_of(each.logit for each in traces.values()), traces, embedding)

    def _series(self, clip: Clip) -> tuple[Series, NDArray[np.float32]]:
        """What the heads read, with the encoders' wide vectors narrowed; and the embedding."""
        series: Series = {}
        means, count = [], self._frames(clip)
        for stream in steps(STREAMS):
            probe, total, seen = self.probe(stream), torch.zeros(self.widths[stream]), 0
            for frames, chunk in self._chunks(clip, stream):
                if stream == "audio":
                    chunk["voice"] = self.voice(chunk[stream])
                standard = probe.standardise(chunk[stream])
                chunk[stream] = probe.linear(standard)
                total, seen = total + standard.sum(0).cpu(), seen + len(standard)
                for name, x in chunk.items():
                    if name not in series:
                        series[name] = x.new_zeros(count, x.shape[1])
                    series[name][frames] = x
            means.append(total / max(seen, 1))
        return series, torch.cat(means).numpy()

    def _in_blocks(
        self, modality: Modality, series: Series, run: range, surest: float
    ) -> Iterator[float]:
        for first in run[::BLOCK_FRAMES]:
            start = max(first - REACH, run.start)
            stop = min(first + BLOCK_FRAMES + REACH, run.stop)
            start = max(min(start, stop - 2 * REACH), run.start)
            block = {name: x[start:stop].T[None] for name, x in series.items()}
            logits = self._logits(modality, block, surest)
            yield from logits[0, first - start :][:BLOCK_FRAMES].tolist()

    def _logits(self, modality: Modality, series: Series, surest: float) -> Tensor:
        if modality == "both":
            lips, sound = self.sync.lips(series["lips"]), self.sync.sound(series["spectrum"])
            return torch.as_tensor(self.sync(lips, sound) + self.sync_offset)
        change = (
            self.video_change(series["texture"])
            if modality == "video"
            else self.audio_change(series["voice"])
        )
        change = change - functional.softplus(change - surest)
        return torch.logaddexp(around(series[modality])[:, 0], change + self.change_offset)

    def _frames(self, clip: Clip) -> int:
        return len(ticks((0, clip.findings.duration), self.config.input.fps))

    def _runs(self, clip: Clip, modality: Modality) -> list[range]:
        findings = clip.findings
        spans: dict[Modality, list[Span]] = {
            "video": list(findings.face_spans),
            "audio": list(findings.speech_spans),
            "both": findings.spans,
        }
        return [run for run in stretches(spans[modality], self.config.input.view) if len(run) > 1]

    def _chunks(self, clip: Clip, stream: Stream) -> Iterator[tuple[slice, Series]]:
        """A stream's features in float16: stored, or else computed."""
        view, names = self.config.input.view, FEATURES[stream]
        windows = [
            Window(view, run, numbers[0], len(numbers))
            for run in self._runs(clip, stream)
            for numbers in np.array_split(run, math.ceil(len(run) / view.fps / CHUNK_SECONDS))
        ]
        for window in steps(windows):
            frames = slice(window.start, window.start + window.length)
            if feature_name(stream) in clip.features:
                found = [self._tensor(clip.features[feature_name(x)][frames]) for x in names]
            else:
                found = self._compute(clip, stream, window)
            yield frames, {name: x.half() for name, x in zip(names, found, strict=True)}

    def _compute(self, clip: Clip, stream: Stream, window: Window) -> list[Tensor]:
        if stream == "video":
            video = self._tensor(window.video(clip))
            return [self.face(video), measurements.texture(video), measurements.lips(video)]
        audio = self._tensor(window.audio(clip))
        return [self.speech(audio, window.length), measurements.spectrum(audio, window.length)]

    def _tensor(self, array: NDArray[np.generic]) -> Tensor:
        return on_device(array, self.device)


def feature_name(name: str) -> str:
    return f"probe-{name}"
