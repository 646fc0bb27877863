"""Where a waveform has sound, and where that sound could be speech."""

import numpy as np
from numpy.typing import NDArray

from liptell.clips.clip import EDGE_SECONDS, Span
from liptell.clips.spec import SAMPLE_RATE

BLOCK = SAMPLE_RATE // 50
BLOCK_SECONDS = BLOCK / SAMPLE_RATE
SILENT_PEAK = 2
"""In 16-bit steps: no more than the dither on a silent track."""
MAX_GAP_SECONDS = 0.5
"""Noise gates write digital silence between words. A longer gap is missing sound."""
MAX_PAUSE_SECONDS = 1.5
MARGIN_SECONDS = 0.3
MIN_WORD_SECONDS = 0.15
MIN_SPEECH_SECONDS = 0.3
"""In the whole clip. One knock or cough is not speech."""
MIN_SWING_DB = 6
VOICE_HERTZ = 200, 4000


def sound_spans(audio: NDArray[np.int16]) -> list[Span]:
    """The stretches that are not digital silence."""
    blocks = _blocks(audio)
    heard = (blocks.max(1) > SILENT_PEAK) | (blocks.min(1) < -SILENT_PEAK)
    return [_span(run) for run in _runs(heard, MAX_GAP_SECONDS)]


def speech_spans(audio: NDArray[np.int16], sounds: list[Span]) -> list[Span]:
    """Within `sounds`, where the level in the voice's band rises and falls as syllables do.

    This rules out hum, tones and steady noise. It does not tell speech from music. The first
    and the last `EDGE_SECONDS` of the clip's sound are left out.
    """
    spans, spoken = [], 0
    for start, end in sounds:
        if end - start < MIN_SPEECH_SECONDS:
            continue
        sound = audio[round(start * SAMPLE_RATE) : round(end * SAMPLE_RATE)]
        levels = band_levels(sound, VOICE_HERTZ)
        # The floor leaves out the edges, where a codec fades any sound in and out.
        for run in _runs(
            levels > np.percentile(levels[3:-3], 10) + MIN_SWING_DB, MAX_PAUSE_SECONDS
        ):
            if len(run) * BLOCK_SECONDS >= MIN_WORD_SECONDS:
                spoken += len(run)
                first, last = _span(run)
                spans.append(
                    (
                        max(start + first - MARGIN_SECONDS, start, sounds[0][0] + EDGE_SECONDS),
                        min(start + last + MARGIN_SECONDS, end, sounds[-1][1] - EDGE_SECONDS),
                    )
                )
    return spans if spoken * BLOCK_SECONDS >= MIN_SPEECH_SECONDS else []


def band_levels(audio: NDArray[np.int16], band: tuple[int, int]) -> NDArray[np.float64]:
    """For each `BLOCK_SECONDS`, the decibels between two frequencies."""
    blocks = _blocks(audio)
    parts = np.array_split(blocks, len(blocks) // 4096 + 1)  # bounds the spectra's memory
    return np.concatenate([_level(part, *band) for part in parts])


def _runs(active: NDArray[np.bool_], max_gap: float) -> list[NDArray[np.intp]]:
    """The numbers of the active blocks, in groups with no longer gap than `max_gap` seconds."""
    numbers = np.flatnonzero(active)
    runs = np.split(numbers, np.flatnonzero(np.diff(numbers) * BLOCK_SECONDS > max_gap) + 1)
    return [run for run in runs if len(run)]


def _span(run: NDArray[np.intp]) -> Span:
    return float(run[0] * BLOCK_SECONDS), float((run[-1] + 1) * BLOCK_SECONDS)


def _blocks(audio: NDArray[np.int16]) -> NDArray[np.int16]:
    return audio[: len(audio) // BLOCK * BLOCK].reshape(-1, BLOCK)


def _level(blocks: NDArray[np.int16], low: int, high: int) -> NDArray[np.float64]:
    """It levels off at what 16 bits can barely hold."""
    power = np.abs(np.fft.rfft(blocks * np.hanning(BLOCK))) ** 2
    hertz = np.fft.rfftfreq(BLOCK, 1 / SAMPLE_RATE)
    return np.asarray(10 * np.log10(power[:, (hertz >= low) & (hertz <= high)].sum(1) + BLOCK**2))
