"""A clip as a picture and a sound file, for people to check."""

import math
import wave
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from liptell.clips.clip import Clip, compress, ticks
from liptell.clips.spec import SAMPLE_RATE, View

MAX_CROPS = 120


def write_preview(clip: Clip, view: View, folder: Path) -> list[Path]:
    """Write `faces.png` if there is a face and `audio.wav` if there is sound. Returns which."""
    folder.mkdir(parents=True, exist_ok=True)
    faces, audio = folder / "faces.png", folder / "audio.wav"
    for earlier in (faces, audio):  # another video's must not pass for this one's
        earlier.unlink(missing_ok=True)
    if numbers := [i for span in clip.findings.face_spans for i in ticks(span, view.fps)]:
        shown = numbers[:: math.ceil(len(numbers) / MAX_CROPS)]
        faces.write_bytes(compress(grid(clip.frames[view].decode(shown)), None))
    if clip.audio.any():
        with wave.open(str(audio), "wb") as file:
            file.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
            file.writeframes(clip.audio.tobytes())
    return [file for file in (faces, audio) if file.exists()]


def grid(pictures: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """(pictures, height, width, 3) as one picture, row by row."""
    count, height, width, _ = pictures.shape
    columns = min(math.ceil(math.sqrt(count * 1.6)), count)
    filled = np.pad(pictures, [(0, -count % columns), (0, 0), (0, 0), (0, 0)])
    rows = filled.reshape(-1, columns, height, width, 3).swapaxes(1, 2)
    return rows.reshape(-1, columns * width, 3)
