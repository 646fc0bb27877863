"""The probe: encoders, heads, and the probabilistic OR of what the heads find."""

import math
from collections.abc import Iterator
from typing import cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from liptell.clips.clip import Clip, Span, ticks
from liptell.clips.label import STREAMS, Stream
from liptell.clips.windows import Window, stretches
from liptell.detectors.probe.config import Config
from liptell.detectors.probe.encoders import Face, Speech
from liptell.detectors.probe.heads import CHANNELS, SYNC_CHANNELS, Projection, StreamHead, SyncHead
from liptell.family.contract import Network
from liptell.family.evidence import Evidence, Modality, Trace, any_of, trace

CHUNK_SECONDS = 4
"""The encoders read about this much at a time, so their memory does not grow with a video."""
SYNC_OFF = -100.0


def feature_name(stream: Stream) -> str:
    return f"probe-{stream}"


class Model(Network):
    sync_offset: Tensor
    """Added to the synchrony head's logits. Validation sets it, or leaves that head off."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = config
        self.face = Face(config.backbone.face, config.input.size).requires_grad_(False)
        self.speech = Speech(config.backbone.speech).requires_grad_(False)
        encoders: dict[Stream, Face | Speech] = {"video": self.face, "audio": self.speech}
        self.widths = {stream: encoder.outputs for stream, encoder in encoders.items()}
        self.projections = nn.ModuleDict(
            {s: Projection(e.outputs, e.judged, config.heads.dropout) for s, e in encoders.items()}
        )
        self.heads = nn.ModuleDict({stream: StreamHead() for stream in STREAMS})
        self.sync = SyncHead()
        self.register_buffer("sync_offset", torch.tensor(SYNC_OFF))

    def projection(self, stream: Stream) -> Projection:
        return cast("Projection", self.projections[stream])

    def load_frozen(self) -> bool:
        self.face.load_published()
        self.speech.load_published()
        return True

    def encode(self, clip: Clip) -> dict[str, NDArray[np.float16]]:
        features = {}
        for stream in STREAMS:
            vectors = np.zeros((self._frames(clip), self.widths[stream]), np.float16)
            for frames, chunk in self._chunks(clip, stream):
                vectors[frames] = chunk.cpu().numpy()
            features[feature_name(stream)] = vectors
        return features

    def examine(self, clip: Clip) -> Evidence | None:
        projected = {}
        for stream in STREAMS:
            projected[stream] = torch.zeros(
                1, CHANNELS + SYNC_CHANNELS, self._frames(clip), device=self.device
            )
            for frames, chunk in self._chunks(clip, stream):
                projected[stream][..., frames] = self.projection(stream)(chunk[None])

        def logits(modality: Modality, frames: slice) -> Tensor:
            if modality != "both":
                return torch.as_tensor(self.heads[modality](projected[modality][..., frames])[1])
            embedded = self.sync.embed(*(projected[stream][..., frames] for stream in STREAMS))
            return torch.as_tensor(self.sync(*embedded) + self.sync_offset)

        fps, traces = self.config.input.fps, dict[Modality, Trace]()
        modalities: list[Modality] = ["video", "audio", "both"]
        for modality in modalities if self.sync_offset > SYNC_OFF else STREAMS:
            if runs := self._runs(clip, modality):
                found = [
                    x
                    for run in runs
                    for x in logits(modality, slice(run.start, run.stop))[0].tolist()
                ]
                spans = [(i / fps, (i + 1) / fps) for run in runs for i in run]
                traces[modality] = trace(
                    spans, found, clip.findings.duration, self.config.aggregation
                )
        return Evidence(any_of(each.logit for each in traces.values()), traces) if traces else None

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

    def _chunks(self, clip: Clip, stream: Stream) -> Iterator[tuple[slice, Tensor]]:
        """A stream's (frames, outputs) float16 vectors: stored, or else computed."""
        view, stored = self.config.input.view, clip.features.get(feature_name(stream))
        for run in self._runs(clip, stream):
            for numbers in np.array_split(run, math.ceil(len(run) / view.fps / CHUNK_SECONDS)):
                frames, window = (
                    slice(numbers[0], numbers[-1] + 1),
                    Window(view, run, numbers[0], len(numbers)),
                )
                if stored is not None:
                    vectors = torch.from_numpy(stored[frames]).to(self.device)
                elif stream == "video":
                    vectors = self.face(torch.from_numpy(window.video(clip)).to(self.device))
                else:
                    vectors = self.speech(
                        torch.from_numpy(window.audio(clip)).to(self.device), len(numbers)
                    )
                yield frames, vectors.half()
