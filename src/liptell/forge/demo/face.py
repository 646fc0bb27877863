"""A drawn face, shaded enough for the real face detector to find it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

SIZE = 160
CENTRE = SIZE / 2
MOUTH_Y = 29

Image = NDArray[np.uint8]
Colour = NDArray[np.float64]


@dataclass(frozen=True)
class Person:
    skin: Colour
    hair: Colour
    backdrop: Colour
    face_width: float
    eye_gap: float
    pitch: float

    @classmethod
    def draw(cls, rng: np.random.Generator) -> Self:
        tone = rng.random()
        return cls(
            skin=tone * np.array([238, 200, 175]) + (1 - tone) * np.array([150, 102, 75]),
            hair=rng.uniform(15, 90) * np.array([1, 0.75, 0.55]),
            backdrop=rng.uniform(60, 200, 3),
            face_width=rng.uniform(35, 40),
            eye_gap=rng.uniform(15, 17.5),
            pitch=rng.uniform(100, 230),
        )

    def frame(self, opening: float, width: float, sway: Colour, smear: Colour | None) -> Image:
        """The face with its mouth so open and so wide, and the head moved by `sway` pixels.

        With `smear`, the mouth is as a lip-sync generator leaves it: blurred, and off in colour.
        """
        image = self._still.copy()
        _oval(image, (0, MOUTH_Y), (14 * width, 3.5 + 8 * opening), self.skin * [0.78, 0.48, 0.5])
        _oval(image, (0, MOUTH_Y), (11.5 * width, 0.4 + 7 * opening), np.array([45, 15, 20]))
        if smear is not None:
            top, left = int(CENTRE + MOUTH_Y - 16), int(CENTRE - 22)
            patch = image[top : top + 34, left : left + 44]
            patch[:] = (cv2.GaussianBlur(patch, (0, 0), 2) + smear).clip(0, 255)
        move = np.array([[1, 0, sway[0]], [0, 1, sway[1]]])
        return np.asarray(
            cv2.warpAffine(image, move, (SIZE, SIZE), borderMode=cv2.BORDER_REPLICATE), np.uint8
        )

    @cached_property
    def _still(self) -> Image:
        skin, gap = self.skin, self.eye_gap
        image = np.full((SIZE, SIZE, 3), self.backdrop, np.uint8)
        _oval(image, (0, 92), (62, 30), 0.5 * self.backdrop[::-1])
        _oval(image, (0, 52), (19, 22), 0.68 * skin)
        _oval(image, (0, -16), (self.face_width + 5, 45), self.hair)
        _oval(image, (0, 3), (self.face_width, 50), 0.86 * skin)
        _oval(image, (0, 1), (self.face_width - 6, 44), skin)
        for side in (-1, 1):
            _oval(image, (side * gap, -10), (11, 7), 0.7 * skin)
            _oval(image, (side * 6, 6), (2.5, 9), 0.84 * skin)
        _oval(image, (0, 15), (9, 3), 0.66 * skin)
        _oval(image, (0, 39), (9, 2), 0.8 * skin)
        image = np.asarray(cv2.GaussianBlur(image, (0, 0), 2.2), np.uint8)
        for side in (-1, 1):
            _oval(image, (side * gap, -19), (9.5, 1.6), self.hair)
            _oval(image, (side * gap, -10), (7.5, 3.4), 0.35 * skin)
            _oval(image, (side * gap, -9.5), (6.3, 2.2), np.array([225, 220, 215]))
            _oval(image, (side * gap, -10), (2.9, 2.9), 0.5 * self.hair)
            _oval(image, (side * 4.5, 14.5), (2, 1), 0.4 * skin)
        return np.asarray(cv2.GaussianBlur(image, (0, 0), 0.7), np.uint8)


def _oval(
    image: Image, centre: tuple[float, float], radii: tuple[float, float], colour: Colour
) -> None:
    """Fill an ellipse, placed from the image's centre to a fraction of a pixel."""
    box = (CENTRE + centre[0], CENTRE + centre[1]), (2 * radii[0], 2 * radii[1]), 0.0
    cv2.ellipse(image, box, colour.tolist(), cv2.FILLED, cv2.LINE_AA)
