"""A drawn person speaking."""

import numpy as np

from liptell.forge.demo.face import Image, Person
from liptell.forge.demo.speech import Signal, Utterance
from liptell.media.encode import FPS

SECONDS = 2.4


def perform(
    speaker: int, take: int, method: str, seconds: float = SECONDS
) -> tuple[list[Image], Signal]:
    """The frames and sound of one video; the same arguments always give the same ones."""
    person = Person.draw(np.random.default_rng(speaker))
    rng = np.random.default_rng([speaker, take, 1])
    seen = Utterance.draw(seconds, rng)
    heard = Utterance.draw(seconds, rng) if method == "dub" else seen
    rates, phases = rng.uniform(0.2, 0.5, 2), rng.random(2)
    frames = []
    for time in np.arange(round(seconds * FPS)) / FPS:
        sway = 3 * np.sin(2 * np.pi * (rates * time + phases))
        smear = rng.normal(0, 8) + np.zeros(3) if method == "lipsync" else None
        frames.append(person.frame(*seen.mouth(time), sway, smear))
    return frames, heard.sound(person.pitch, method == "voice_clone", rng)
