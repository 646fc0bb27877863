"""Where a waveform has sound, and whether that sound could be speech."""

import numpy as np
from numpy.typing import NDArray

from liptell.clips.clip import Span
from liptell.clips.spec import SAMPLE_RATE

BLOCK = SAMPLE_RATE // 50
SILENT_PEAK = 2
"""In 16-bit steps: no more than the dither on a silent track."""
MAX_PAUSE_SECONDS = 1.0
"""Noise gates write digital silence between words. A longer gap is missing sound."""
MIN_SPEECH_SECONDS = 0.15
MIN_SWING_DB = 6


def sound_spans(audio: NDArray[np.int16]) -> list[Span]:
    """The stretches that are not digital silence."""
    blocks = _blocks(audio)
    heard = np.flatnonzero((blocks.max(1) > SILENT_PEAK) | (blocks.min(1) < -SILENT_PEAK))
    block = BLOCK / SAMPLE_RATE
    runs = np.split(heard, np.flatnonzero(np.diff(heard) * block > MAX_PAUSE_SECONDS) + 1)
    return [(float(run[0] * block), float((run[-1] + 1) * block)) for run in runs if len(run)]


def has_speech(audio: NDArray[np.int16], spans: list[Span]) -> bool:
    """Whether, within `spans`, the level in the voice's band rises and falls as syllables do.

    This rules out hum, tones and steady noise. It does not tell speech from music.
    """
    loud = 0
    for start, end in spans:
        blocks = _blocks(audio[round(start * SAMPLE_RATE) : round(end * SAMPLE_RATE)])
        parts = np.array_split(blocks, len(blocks) // 4096 + 1)  # bounds the spectra's memory
        levels = np.concatenate([_voice_level(part) for part in parts])
        # The floor leaves out the edges, where a codec fades any sound in and out.
        loud += int((levels > np.percentile(levels[3:-3], 10) + MIN_SWING_DB).sum())
    return loud * BLOCK / SAMPLE_RATE >= MIN_SPEECH_SECONDS


def _blocks(audio: NDArray[np.int16]) -> NDArray[np.int16]:
    return audio[: len(audio) // BLOCK * BLOCK].reshape(-1, BLOCK)


def _voice_level(blocks: NDArray[np.int16]) -> NDArray[np.float64]:
    """Decibels between 200 and 4,000 Hz, levelling off at what 16 bits can barely hold."""
    power = np.abs(np.fft.rfft(blocks * np.hanning(BLOCK))) ** 2
    hertz = np.fft.rfftfreq(BLOCK, 1 / SAMPLE_RATE)
    return np.asarray(10 * np.log10(power[:, (hertz >= 200) & (hertz <= 4000)].sum(1) + BLOCK**2))
