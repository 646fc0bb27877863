"""A trained, calibrated model, ready to judge videos."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.torch import load_file

from liptell.bundle import WEIGHTS, read_card
from liptell.clips.clip import MIN_COVERAGE, Clip
from liptell.core.errors import LiptellError, MediaError
from liptell.family.evidence import RATE
from liptell.inference.ensemble import Ensemble
from liptell.inference.segments import find_segments
from liptell.inference.verdict import Failure, ModelInfo, Verdict
from liptell.media.pool import ReaderPool
from liptell.media.read import read_clip

DEMO_WARNING = "This is a demo model, trained on drawn faces. It says nothing about real video."

AnyPath = str | os.PathLike[str]


class Detector:
    def __init__(self, folder: Path) -> None:
        self.card = card = read_card(folder)
        self.info = ModelInfo(family=card.family, version=card.version, demo=card.demo)
        try:
            self._ensemble = Ensemble(card.members, load_file(folder / WEIGHTS))
        except (OSError, SafetensorError) as error:
            raise LiptellError(f"{folder / WEIGHTS} cannot be read: {error}") from None

    def predict(self, path: AnyPath) -> Verdict:
        """Judge one file, in this process. Raises `MediaError` if it cannot be read."""
        return self.judge(read_clip(Path(path), self.card.clip_spec), _printable(path))

    def predict_all(self, paths: Sequence[AnyPath]) -> Iterator[Verdict | Failure]:
        """Judge many files, in order, decoding on all cores. A bad file does not stop the rest.

        This starts processes, so a script must call it under `if __name__ == "__main__":`.
        """
        with ReaderPool(len(paths)) as pool:
            for path, outcome in zip(
                paths, pool.read_all(map(Path, paths), self.card.clip_spec), strict=True
            ):
                yield self.answer(outcome, _printable(path))

    def answer(self, outcome: Clip | MediaError, name: str) -> Verdict | Failure:
        return (
            Failure.of(name, outcome)
            if isinstance(outcome, MediaError)
            else self.judge(outcome, name)
        )

    def judge(self, clip: Clip, name: str) -> Verdict:
        """Fake needs only evidence; real also needs the video to have been examined in full."""
        calibration, findings = self.card.calibration, clip.findings
        evidence = self._ensemble.examine(clip)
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
