"""Made-up speech: syllables, as a sound and as the shapes of the mouth that says them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from liptell.clips.spec import SAMPLE_RATE

Signal = NDArray[np.float64]

# The first two formants in hertz, then how open and how wide the mouth is: a, e, i, o, u.
VOWELS = np.array(
    [
        [750, 1200, 1.0, 1.0],
        [500, 1900, 0.7, 1.1],
        [300, 2300, 0.4, 1.25],
        [480, 850, 0.8, 0.75],
        [320, 750, 0.45, 0.6],
    ]
)


@dataclass(frozen=True)
class Utterance:
    """Each field has a value for every sample."""

    loudness: Signal
    vowel: Signal
    """(samples, 4), as in `VOWELS`."""
    melody: Signal

    @classmethod
    def draw(cls, seconds: float, rng: np.random.Generator) -> Self:
        time = np.arange(round(seconds * SAMPLE_RATE)) / SAMPLE_RATE
        loudness, vowel = np.zeros_like(time), np.tile(VOWELS[0], (len(time), 1))
        start = rng.uniform(-0.2, 0.1)
        while start < seconds:
            length = rng.uniform(0.2, 0.45)
            within = (time >= start) & (time < start + length)
            loudness[within] = np.sin(np.pi * (time[within] - start) / length) ** 0.7
            vowel[within] = rng.choice(VOWELS)
            start += length + rng.choice([0.02, 0.1, 0.3])
        melody = 1 + 0.15 * np.sin(2 * np.pi * (rng.uniform(0.8, 1.6) * time + rng.random()))
        return cls(loudness, vowel, melody)

    def mouth(self, time: float) -> tuple[float, float]:
        """How open and how wide the mouth is."""
        sample = int(time * SAMPLE_RATE)
        loudness, (_, _, opening, width) = self.loudness[sample], self.vowel[sample]
        return loudness * opening, 1 + loudness * (width - 1)

    def sound(self, pitch: float, cloned: bool, rng: np.random.Generator) -> Signal:
        """Harmonics shaped by the formants. A cloned voice is flat and has a vocoder's hiss."""
        fundamental = pitch * (np.ones_like(self.melody) if cloned else self.melody)
        turns, formants = fundamental.cumsum(), self.vowel.T[:2].copy()
        voice = np.zeros_like(fundamental)
        for order in range(1, int(3600 / pitch)):
            gain = sum(1 / (1 + ((order * fundamental - hertz) / 120) ** 2) for hertz in formants)
            voice += gain * np.sin(2 * np.pi * order * turns / SAMPLE_RATE)
        if cloned:
            voice += 0.15 * np.diff(rng.normal(size=len(voice) + 1))
        room = rng.uniform(0.002, 0.01) * rng.normal(size=len(voice))
        signal: Signal = rng.uniform(0.1, 0.25) * (voice * self.loudness + room)
        return signal
