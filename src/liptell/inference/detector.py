"""A trained, calibrated model, ready to judge videos."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from liptell.bundle import CARD, WEIGHTS, read_card
from liptell.clips.clip import Clip, seconds
from liptell.core.errors import MediaError
from liptell.family.contract import Evidence
from liptell.family.lookup import family_config
from liptell.inference.network import examine, load_network
from liptell.inference.verdict import Failure, ModelInfo, Segment, Verdict
from liptell.media.pool import ReaderPool
from liptell.media.read import read_clip

DEMO_WARNING = "This is a demo model, trained on drawn faces. It says nothing about real video."

AnyPath = str | os.PathLike[str]


class Detector:
    def __init__(self, folder: Path) -> None:
        self.card = card = read_card(folder)
        self.info = ModelInfo(family=card.family, version=card.version, demo=card.demo)
        config = family_config(card.family, card.config, folder / CARD)
        self._network = load_network(card.family, config, folder / WEIGHTS)

    def predict(self, path: AnyPath) -> Verdict:
        """Judge one file, in this process. Raises `MediaError` if it cannot be read."""
        return self.judge(read_clip(Path(path), self.card.clip_spec), _printable(path))

    def predict_all(self, paths: Sequence[AnyPath]) -> Iterator[Verdict | Failure]:
        """Judge many files, in order, decoding on all cores. A bad file does not stop the rest.

        This starts processes, so a script must call it under `if __name__ == "__main__":`.
        """
        with ReaderPool(self.card.clip_spec, len(paths)) as pool:
            for path, outcome in zip(paths, pool.read_all(map(Path, paths)), strict=True):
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
        evidence = examine(self._network, clip)
        fake = evidence is not None and evidence.logit >= calibration.cut
        real = evidence is not None and not fake and findings.reason is None
        return Verdict(
            path=name,
            label="fake" if fake else "real" if real else "inconclusive",
            score=calibration.probability(evidence.logit) if evidence and (fake or real) else None,
            threshold=calibration.threshold,
            segments=self._segments(evidence) if evidence and fake else [],
            duration=round(findings.duration, 3),
            analysed=round(seconds(findings.spans), 3),
            reason=findings.reason,
            warnings=[*findings.warnings, *([DEMO_WARNING] if self.card.demo else [])],
            model=self.info,
        )

    def _segments(self, evidence: Evidence) -> list[Segment]:
        """The spans at or over the threshold, joined where they touch, each with its top score."""
        calibration = self.card.calibration
        segments: list[Segment] = []
        for (start, end), logit in zip(evidence.spans, evidence.span_logits, strict=True):
            if logit < calibration.cut:
                continue
            score = calibration.probability(logit)
            if segments and start <= segments[-1].end:
                earlier = segments.pop()
                start, score = earlier.start, max(score, earlier.score)
            segments.append(Segment(start=start, end=end, score=score, modality="both"))
        return segments


def _printable(path: AnyPath) -> str:
    """File names need not be valid text; JSON must be."""
    return os.fsencode(path).decode(errors="replace")
