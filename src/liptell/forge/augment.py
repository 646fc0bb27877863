"""Forging as augmentation: fresh fakes for every batch, with no files."""

from dataclasses import dataclass

import numpy as np

from liptell.clips.clip import Clip
from liptell.clips.label import Label
from liptell.clips.spec import View
from liptell.core.settings import ForgeMethod
from liptell.forge.channel import through_channel
from liptell.forge.takes import Take, half_turned, usable_span, voice_of, with_joins

MAX_SECONDS = 4.0


@dataclass(frozen=True)
class Forger:
    view: View
    methods: tuple[ForgeMethod, ...]
    jpeg_quality: int | None

    def __call__(
        self, real: Clip, donor: Clip, fake: bool, rng: np.random.Generator
    ) -> tuple[Clip, Label] | None:
        """A fake made from `real`, or else its real twin. None if the clips are too short."""
        if not (usable_span(real) and usable_span(donor)):
            return None
        take = Take.cut(real, self.view, MAX_SECONDS, rng)
        voice = half_turned(voice_of(donor, MAX_SECONDS, rng))  # it may be the same recording
        method = self.methods[rng.integers(len(self.methods))] if fake else None
        made, label = with_joins(take, method, voice, rng)
        return through_channel(made, int(rng.integers(2**62))).as_clip(self.jpeg_quality), label
