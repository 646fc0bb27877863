"""Finding the faces at every key, as the pictures go by."""

from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np

from liptell.clips.clip import Span, ticks
from liptell.media.change import change, has_cut, is_great, is_movement
from liptell.media.faces import FaceFinder, Faces, shared_area
from liptell.media.picture import Picture
from liptell.media.speaker import lip_speeds
from liptell.media.track import (
    MAX_STILL_SECONDS,
    SAME_FACE,
    STEPS_PER_KEY,
    STEPS_PER_SECOND,
    Sighting,
    Track,
)

SEARCH_EVERY = 10
"""Keys between searches of the whole picture while a face is being followed."""
MAX_FACES = 6
RIVAL_SIZE = 0.5
"""A second face is worth a warning if it has this share of the leading one's height."""


class Tracker:
    """The largest face leads until it is lost, then the largest again. Others are noted."""

    def __init__(self, finder: FaceFinder) -> None:
        self.lead = Track()
        self.sightings: list[list[Sighting]] = []
        """At each key, the leading face and then the others."""
        self._finder = finder
        self._recent: deque[Picture] = deque(maxlen=3 * STEPS_PER_KEY + 1)  # one a step
        self._search_until = 0

    def watch(self, pictures: Iterable[tuple[Span, Picture]]) -> Iterator[tuple[Span, Picture]]:
        """Pass the pictures on, each once it has been looked at."""
        step = 0
        for (start, end), picture in pictures:
            for step in ticks((start, end), STEPS_PER_SECOND):
                self._recent.append(picture)
                if step % STEPS_PER_KEY == 0:
                    self._note([] if end - start > MAX_STILL_SECONDS + 1e-6 else self._look())
            yield (start, end), picture
        # The last interval has no key at its end to show that the scene has changed.
        if any(has_cut(self._recent, step % STEPS_PER_KEY, face) for face in self._faces[:1]):
            self._note([])

    @property
    def saw_rivals(self) -> bool:
        heights = ([seen.face[3] - seen.face[1] for seen in key] for key in self.sightings)
        return any(other > RIVAL_SIZE * key[0] for key in heights for other in key[1:])

    @property
    def _faces(self) -> list[Faces]:
        """Those at the latest key."""
        return [seen.face for seen in self.sightings[-1]] if self.sightings else []

    def _note(self, sightings: list[Sighting]) -> None:
        self.sightings.append(sightings)
        self.lead.append(sightings[0] if sightings else None)

    def _look(self) -> list[Sighting]:
        pictures, known = list(self._recent)[-STEPS_PER_KEY - 1 :], self._faces
        changes = [change(pictures[0], pictures[-1], face) for face in known]
        cut = (
            bool(known) and is_great(changes[0]) and has_cut(self._recent, STEPS_PER_KEY, known[0])
        )
        if cut:  # it must not hide the next one
            self._recent.clear()
            self._recent.append(pictures[-1])
            known, changes = [], []
        faces = self._find(pictures[-1], known)
        still = [old for old, by in zip(known, changes, strict=True) if not is_movement(by)]
        return [
            Sighting(
                face,
                after_cut=cut,
                moved=not any(_coincide(face, old) for old in still),
                lips=lip_speeds(pictures, face) if known and len(faces) > 1 else None,
            )
            for face in faces
        ]

    def _find(self, picture: Picture, known: list[Faces]) -> list[Faces]:
        """The faces in a picture, the leading one first, given those at the key before."""
        key = len(self.sightings)
        followed = self._finder.follow(picture, known)
        lead = followed[0] if followed else None
        kept = [face for face in followed if face is not None]
        if len(known) > 1 and len(kept) < len(known):  # whoever looked away may be the speaker
            self._search_until = key + SEARCH_EVERY
        if lead is not None and key % SEARCH_EVERY and key >= self._search_until:
            return _apart(kept)
        found = self._finder.search(picture)
        if lead is None and len(found):
            nearness = shared_area(known[0], found) if known else np.zeros(1)
            best = found[nearness.argmax() if nearness.max() > SAME_FACE else 0]
            # A second look puts the box where following it will keep it.
            (settled,) = self._finder.follow(picture, [best])
            kept.insert(0, best if settled is None else settled)
        return _apart([*kept, *found])


def _apart(faces: list[Faces]) -> list[Faces]:
    """The first of the faces in each place."""
    kept: list[Faces] = []
    for face in faces:
        if not any(_coincide(face, other) or _coincide(other, face) for other in kept):
            kept.append(face)
    return kept[:MAX_FACES]


def _coincide(face: Faces, other: Faces) -> bool:
    centre = (face[:2] + face[2:4]) / 2
    return bool(((other[:2] < centre) & (centre < other[2:4])).all())
