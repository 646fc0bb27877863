"""The model that a reference stands for: loaded, warm, and replaced when an alias moves."""

import logging
import threading
from datetime import UTC, datetime

import numpy as np

from liptell.clips.clip import Clip, Findings, Frames, compress, ticks
from liptell.clips.spec import SAMPLE_RATE
from liptell.inference.detector import Detector
from liptell.registry.load import follow, load
from liptell.serving import metrics

RETRY_SECONDS = 30
WARM_UP_SECONDS = 2

logger = logging.getLogger(__name__)


class Following:
    """A request keeps the `detector` that it began with, so a switch drops none."""

    def __init__(self, ref: str, poll_seconds: float) -> None:
        self.problem: str | None = None
        self._ref, self._current = ref, follow(ref)
        self._closed = threading.Event()
        self._switch(self._current())
        # A daemon, since a registry that is down can hold a call for minutes.
        threading.Thread(target=self._watch, args=[poll_seconds], daemon=True).start()

    def close(self) -> None:
        self._closed.set()

    def _switch(self, ref: str) -> None:
        detector = load(ref)
        detector.judge(_noise(detector), "")  # damaged weights fail here, and not on a request
        self.detector, self.since, self._loaded = detector, datetime.now(UTC), ref
        logger.info("Loaded %s: %s", self._ref, detector.info)

    def _watch(self, poll_seconds: float) -> None:
        while not self._closed.wait(max(poll_seconds, RETRY_SECONDS if self.problem else 0)):
            try:
                if (ref := self._current()) != self._loaded:
                    self._switch(ref)
                self.problem = None
            except Exception as error:
                self.problem = f"Version {self._loaded} is kept, as {self._ref} failed: {error}"
                metrics.load_failures.inc()
                logger.error(self.problem)


def _noise(detector: Detector) -> Clip:
    rng, spec, span = np.random.default_rng(0), detector.card.clip_spec, (0, WARM_UP_SECONDS)
    frames = {}
    for view in spec.views:
        shape = len(ticks(span, view.fps)), view.size, view.size, 3
        pictures = rng.integers(256, size=shape, dtype=np.uint8)
        frames[view] = Frames.join([compress(picture, spec.jpeg_quality) for picture in pictures])
    findings = Findings(
        duration=WARM_UP_SECONDS, face_spans=(span,), speech_spans=(span,), reason=None, warnings=()
    )
    return Clip(frames, rng.integers(-999, 999, WARM_UP_SECONDS * SAMPLE_RATE, np.int16), findings)
