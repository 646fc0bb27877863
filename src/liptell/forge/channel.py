"""Other cameras, rooms and lines. A twin and its fakes go through the same one, after forging.

Fakes tend to be soft and dull. Unless real videos sometimes are too, a detector learns to accuse
bad cameras and microphones.
"""

import cv2
import numpy as np
from scipy.signal import butter, fftconvolve, lfilter, sosfilt

from liptell.clips.spec import FRAMING, SAMPLE_RATE, Region
from liptell.forge.face import Video, resize
from liptell.forge.takes import Take
from liptell.forge.voice import Signal


def through_channel(take: Take, seed: int) -> Take:
    video = _camera(take.video, take.view.region, np.random.default_rng([seed, 0]))
    return Take(take.view, video, _microphone(take.audio, np.random.default_rng([seed, 1])))


def _camera(video: Video, region: Region, rng: np.random.Generator) -> Video:
    size = video.shape[1]
    soft, pixels_a_face = rng.random() < 0.5, rng.uniform(55, 130)
    small = min(round(FRAMING[region].side * pixels_a_face), size) if soft else size
    levels = np.linspace(0, 1, 256)[:, None] ** np.exp(rng.normal(0, 0.2) + rng.normal(0, 0.06, 3))
    curve = (255 * rng.uniform(0.7, 1) * levels).round().astype(np.uint8)[:, None]
    return np.array(
        [cv2.LUT(resize(resize(frame, small), size), curve) for frame in video], np.uint8
    )


def _microphone(audio: Signal, rng: np.random.Generator) -> Signal:
    sound = lfilter([1, rng.uniform(-0.6, 0.6)], 1, audio)  # a brighter or a duller tone
    if rng.random() < 0.3:
        decay = np.exp(-np.arange(SAMPLE_RATE // 3) / SAMPLE_RATE / rng.uniform(0.02, 0.08))
        room = rng.normal(size=len(decay)) * decay
        sound += (
            rng.uniform(0.1, 0.5) * fftconvolve(sound, room / np.linalg.norm(room))[: len(sound)]
        )
    if rng.random() < 0.5:
        noise = lfilter([1], [1, -rng.uniform(0, 0.98)], rng.normal(size=len(sound)))
        sound += noise / noise.std() * audio.std() * 10 ** (-rng.uniform(15, 40) / 20)
    if rng.random() < 0.3:
        sound = sosfilt(butter(8, rng.uniform(3400, 7500), fs=SAMPLE_RATE, output="sos"), sound)
    return np.asarray(sound, np.float32)
