"""Decoded audio frames, gathered into one waveform."""

import av
import numpy as np
from numpy.typing import NDArray

from liptell.clips.clip import Span
from liptell.clips.spec import SAMPLE_RATE


class Soundtrack:
    """Mixes audio frames down to mono at `SAMPLE_RATE`, keeping each at its timestamp."""

    MAX_DRIFT_SECONDS = 0.03

    def __init__(self) -> None:
        self._samples = bytearray()
        self._resampler: av.AudioResampler | None = None
        self._format: tuple[str, str, int] | None = None
        self._start: float | None = None
        self._expected = 0.0

    def add(self, time: float, frame: av.AudioFrame) -> None:
        if self._start is None:
            self._start = self._expected = time
        layout = frame.format.name, frame.layout.name, frame.sample_rate
        if layout != self._format or abs(time - self._expected) > self.MAX_DRIFT_SECONDS:
            self._flush()
            place = 2 * max(round((time - self._start) * SAMPLE_RATE), 0)
            del self._samples[place:]
            self._samples += bytes(place - len(self._samples))
            self._format, self._expected = layout, time
        self._resampler = self._resampler or av.AudioResampler("s16", "mono", SAMPLE_RATE)
        self._expected += frame.samples / frame.sample_rate
        self._keep(self._resampler.resample(frame))

    def finish(self, span: Span) -> NDArray[np.int16]:
        """What plays during `span`. It is moved in place, since an hour of it is 115 MB."""
        self._flush()
        start, end = span
        delay = 0 if self._start is None else 2 * round((self._start - start) * SAMPLE_RATE)
        size = 2 * round((end - start) * SAMPLE_RATE)
        self._samples[: max(-delay, 0)] = bytes(min(max(delay, 0), size))
        del self._samples[size:]
        self._samples += bytes(size - len(self._samples))
        return np.frombuffer(self._samples, np.int16)

    def _flush(self) -> None:
        if self._resampler:
            self._keep(self._resampler.resample(None))
            self._resampler = None

    def _keep(self, frames: list[av.AudioFrame]) -> None:
        for frame in frames:
            self._samples += frame.to_ndarray().tobytes()
