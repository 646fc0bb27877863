"""The videos that are timed: one source, at each size and length."""

from itertools import cycle, islice
from pathlib import Path

import av
import cv2
import numpy as np
from numpy.typing import NDArray

from liptell.clips.spec import SAMPLE_RATE, ClipSpec, View
from liptell.core.errors import LiptellError
from liptell.forge.demo.performance import perform
from liptell.media.decode import open_recording
from liptell.media.encode import FPS, write_mp4
from liptell.media.read import read_clip

SECONDS = 10


class Footage:
    def __init__(self, source: Path | None, folder: Path) -> None:
        """Without a `source`, a drawn face. A short one is repeated."""
        self._folder = folder
        if source is None:
            self._frames, self._sound = perform(0, 0, "", SECONDS)
            return
        clip = read_clip(source, ClipSpec(views=(View(fps=5, size=32),), jpeg_quality=90))
        if clip.findings.reason:
            raise LiptellError(f"{source} cannot be examined in full: {clip.findings.reason}.")
        with open_recording(source, 1) as recording:
            shown = islice(recording.pictures(), SECONDS * FPS)
            self._frames = [
                np.asarray(x.frame.to_ndarray(format="rgb24"), np.uint8) for _, x in shown
            ]
        self._sound = clip.audio[: len(self._frames) * SAMPLE_RATE // FPS] / 2**15

    def video(self, width: int, height: int, seconds: int) -> Path:
        if not (path := self._folder / f"{width}x{height}-{seconds}.mp4").exists():
            frames = [_fit(x, width, height) for x in islice(cycle(self._frames), seconds * FPS)]
            write_mp4(path, frames, np.resize(self._sound, seconds * SAMPLE_RATE))
        return path


def decode_only(path: Path) -> None:
    with av.open(path) as container:
        container.streams.video[0].cctx.thread_type = "AUTO"
        for _ in container.decode():
            pass


def _fit(frame: NDArray[np.uint8], width: int, height: int) -> NDArray[np.uint8]:
    """Scaled to the height, and cut or padded to the width."""
    scale = height / frame.shape[0]
    move = np.array([[scale, 0, (width - scale * frame.shape[1]) / 2], [0, scale, 0]])
    fitted = cv2.warpAffine(frame, move, (width, height), borderMode=cv2.BORDER_REPLICATE)
    return np.asarray(fitted, np.uint8)
