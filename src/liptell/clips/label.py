"""What is known to be fake in a video: which stream, and when."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from liptell.clips.clip import Span

Stream = Literal["video", "audio"]
STREAMS: tuple[Stream, Stream] = ("video", "audio")


@dataclass(frozen=True)
class Label:
    fake: bool
    video: bool | None = None
    audio: bool | None = None
    """Whether that stream is fake, or None if the data does not say."""
    segments: tuple[Span, ...] = ()
    """When it is fake. A fake with none is fake throughout."""
    forged: bool = False
    """Made by the forge, as a fake or its twin, and so already put through a simulated camera."""

    def fake_at(self, times: NDArray[np.float64]) -> NDArray[np.bool_]:
        if not (self.fake and self.segments):
            return np.full(times.shape, self.fake)
        within = [(times >= start) & (times < end) for start, end in self.segments]
        return np.asarray(np.any(within, axis=0))

    def targets(self, times: NDArray[np.float64]) -> NDArray[np.float32]:
        """(..., 3): at each time, whether the video is fake, the audio is, and either of them is.

        NaN where there is nothing to learn. `either` is given only where no stream is known to be
        the fake one. Two genuine streams that do not belong together teach none of the three.
        """
        streams = [np.nan if known is None else float(known) for known in (self.video, self.audio)]
        if self.mismatched:
            streams = [np.nan, np.nan]
        either = np.nan if self.video or self.audio or self.mismatched else 1.0
        return np.where(self.fake_at(times)[..., None], [*streams, either], [0, 0, np.nan]).astype(
            np.float32
        )

    @property
    def mismatched(self) -> bool:
        """Fake, though each stream alone is genuine."""
        return self.fake and self.video is False and self.audio is False
