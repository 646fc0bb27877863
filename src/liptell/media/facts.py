"""Measuring a file's facts."""

import math

import numpy as np
from numpy.typing import NDArray

from liptell.clips.facts import FileFacts
from liptell.clips.spec import SAMPLE_RATE
from liptell.media.decode import Recording

FULL_SCALE = 2**15
NEAR_SILENCE = 32
"""In 16-bit steps: -60 dBFS. Lossy codecs leave a little noise in what was silence."""
SILENCE_POWER = 1e-10
SPECTRUM_SAMPLES, MAX_SPECTRA = 320, 1000
SPECTRUM_RANGE_DB = 60


def file_facts(recording: Recording, audio: NDArray[np.int16]) -> FileFacts:
    """Of a recording that has been read to its end, and of its sound."""
    picture, sound = recording.first_picture, recording.first_sound
    duration = max(recording.duration, 1 / SAMPLE_RATE)
    energy = float(np.einsum("i,i", audio, audio, dtype=np.float64))
    return FileFacts(
        leading_silence=_silent_samples(audio) / SAMPLE_RATE,
        trailing_silence=_silent_samples(audio[::-1]) / SAMPLE_RATE,
        duration=recording.duration,
        video_codec=recording.codecs.get("video", ""),
        audio_codec=recording.codecs.get("audio", ""),
        bit_rate=8 * recording.file_bytes / duration,
        sample_rate=sound.sample_rate if sound else 0,
        channels=sound.layout.nb_channels if sound else 0,
        width=picture.width if picture else 0,
        height=picture.height if picture else 0,
        frame_rate=round(recording.picture_count / duration, 2),
        loudness=10 * math.log10(max(energy / max(len(audio), 1) / FULL_SCALE**2, SILENCE_POWER)),
        peak=max(int(audio.max(initial=0)), -int(audio.min(initial=0))) / FULL_SCALE,
        bandwidth=_bandwidth(audio),
    )


def _bandwidth(audio: NDArray[np.int16]) -> float:
    """Where the mean spectrum is last within `SPECTRUM_RANGE_DB` of its peak."""
    blocks = audio[: len(audio) - len(audio) % SPECTRUM_SAMPLES].reshape(-1, SPECTRUM_SAMPLES)
    blocks = blocks[:: len(blocks) // MAX_SPECTRA + 1]
    power = (np.abs(np.fft.rfft(blocks * np.hanning(SPECTRUM_SAMPLES))) ** 2).sum(0)
    reached = np.flatnonzero(power > power.max() * 10 ** (-SPECTRUM_RANGE_DB / 10))
    return float(reached.max(initial=0) * SAMPLE_RATE / SPECTRUM_SAMPLES)


def _silent_samples(audio: NDArray[np.int16]) -> int:
    """How many come before the first that can be heard."""
    for start in range(0, len(audio), SAMPLE_RATE):
        second = audio[start : start + SAMPLE_RATE]
        if len(heard := np.flatnonzero((second > NEAR_SILENCE) | (second < -NEAR_SILENCE))):
            return start + int(heard[0])
    return len(audio)
