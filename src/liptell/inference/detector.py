"""A trained, calibrated model, ready to judge videos."""

import os
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from liptell.bundle import WEIGHTS, ModelCard, read_card
from liptell.clips.clip import MIN_COVERAGE, Clip, Findings
from liptell.clips.facts import FileFacts
from liptell.core.errors import LiptellError, MediaError
from liptell.family.evidence import RATE, Evidence
from liptell.inference.ensemble import Ensemble
from liptell.inference.segments import find_segments
from liptell.inference.timeline import Timeline
from liptell.inference.verdict import Failure, ModelInfo, Verdict
from liptell.media.cluster import cluster_address, on_cluster
from liptell.media.pool import ReaderPool, reading

DEMO_WARNING = "This is a demo model, trained on drawn faces. It says nothing about real video."

AnyPath = str | os.PathLike[str]


class Assessment(NamedTuple):
    """An answer, with what evaluation and monitoring want to know beside it."""

    answer: Verdict | Failure
    embedding: NDArray[np.float32] | None
    facts: FileFacts | None
    timeline: Timeline | None = None


class Detector:
    def __init__(self, folder: Path) -> None:
        card = read_card(folder)
        try:
            weights = load_file(folder / WEIGHTS)
        except (OSError, SafetensorError) as error:
            raise LiptellError(f"{folder / WEIGHTS} cannot be read: {error}") from None
        self.__setstate__((card, weights))

    def __getstate__(self) -> tuple[ModelCard, dict[str, Tensor]]:
        """What a cluster's worker needs to build its own, on its own device."""
        return self.card, self._ensemble.weights()

    def __setstate__(self, state: tuple[ModelCard, dict[str, Tensor]]) -> None:
        self.card, weights = state
        card = self.card
        self.info = ModelInfo(family=card.family, version=card.version, demo=card.demo)
        self._ensemble = Ensemble(card.members, weights, card.precision)
        self._reader = ReaderPool(1)  # its process starts on first use, and ends with the detector

    def predict(self, path: AnyPath) -> Verdict:
        """Judge one file. Raises `MediaError` if it cannot be read."""
        outcome = self._reader.read(Path(path), self.card.clip_spec)
        if isinstance(outcome, MediaError):
            raise outcome
        return self.judge(outcome, _printable(path))

    def predict_all(self, paths: Sequence[AnyPath]) -> Iterator[Verdict | Failure]:
        """Judge many files, in order, on all cores or a cluster. A bad file stops no other."""
        return (assessment.answer for assessment in self.assess_all(paths))

    def assess_all(
        self, paths: Sequence[AnyPath], pool: ReaderPool | None = None
    ) -> Iterator[Assessment]:
        """It closes the `pool`, if it is given one."""
        with pool or ReaderPool(len(paths)) as pool:
            jobs = (reading(Path(path), self.card.clip_spec) for path in paths)
            outcomes: Iterator[Assessment | Clip | MediaError] = (
                on_cluster(jobs, partial(self.assess, name=""), pool)
                if cluster_address() and len(paths) > 1
                else pool.run_all(jobs)
            )
            for name, outcome in zip(map(_printable, paths), outcomes, strict=True):
                if isinstance(outcome, Assessment):
                    yield outcome._replace(answer=outcome.answer.model_copy(update={"path": name}))
                else:
                    yield self.assess(outcome, name)

    def assess(self, outcome: Clip | MediaError, name: str) -> Assessment:
        if isinstance(outcome, MediaError):
            return Assessment(Failure.of(name, outcome), None, None)
        evidence, findings = self._ensemble.examine(outcome), outcome.findings
        verdict = self._verdict(evidence, findings, name)
        if not evidence:
            return Assessment(verdict, None, findings.facts)
        timeline = Timeline.of(evidence, self.card.calibration)
        return Assessment(verdict, evidence.embedding, findings.facts, timeline)

    def judge(self, clip: Clip, name: str) -> Verdict:
        return self._verdict(self._ensemble.examine(clip), clip.findings, name)

    def _verdict(self, evidence: Evidence | None, findings: Findings, name: str) -> Verdict:
        """Fake needs only evidence; real also needs the video to have been examined in full."""
        calibration = self.card.calibration
        fake = evidence is not None and evidence.logit >= calibration.cut
        traces = evidence.traces if evidence else {}
        scores = {name: calibration.probability(trace.logit) for name, trace in traces.items()}
        examined = np.isfinite([trace.timeline for trace in traces.values()]).any(0).sum() / RATE
        # A model that needs both streams at once sees nothing of a long silence.
        reason = findings.reason or (
            "no_speech" if examined < MIN_COVERAGE * findings.duration else None
        )
        real = evidence is not None and not fake and reason is None
        return Verdict(
            path=name,
            label="fake" if fake else "real" if real else "inconclusive",
            score=calibration.probability(evidence.logit) if evidence and (fake or real) else None,
            threshold=calibration.threshold,
            video_score=scores.get("video"),
            audio_score=scores.get("audio"),
            segments=find_segments(evidence, calibration) if evidence and fake else [],
            duration=round(findings.duration, 3),
            analysed=round(min(examined, findings.duration), 3),
            reason=reason,
            warnings=[*findings.warnings, *([DEMO_WARNING] if self.card.demo else [])],
            model=self.info,
        )


def _printable(path: AnyPath) -> str:
    """File names need not be valid text; JSON must be."""
    return os.fsencode(path).decode(errors="replace")
