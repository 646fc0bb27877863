"""Finding faces: a search of the whole picture, and a far cheaper look at a known place."""

from functools import cache

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from liptell.media.mtcnn import Stage
from liptell.media.picture import Boxes, Picture, crop

MIN_FACE_PIXELS = 40
MIN_FACE_SHARE = 1 / 14
"""Of the picture's shorter side. It bounds the cost of a search whatever the resolution."""
CELL = 12
PYRAMID_STEP = 0.709
MAX_PROPOSALS = 48

Scores = NDArray[np.float64]
Faces = NDArray[np.float64]
"""(..., 6): a box, then the x and y of the mouth."""


class FaceFinder:
    def __init__(self, device: torch.device) -> None:
        self.device = device
        with torch.random.fork_rng(devices=[]):  # building layers draws numbers; leave the caller's
            self._propose, self._sift, self._judge = (
                Stage(name).to(device) for name in ("pnet", "rnet", "onet")
            )

    def search(self, picture: Picture) -> Faces:
        """Every face in the picture, the largest first."""
        width, height = picture.size
        scale = CELL / smallest_face(width, height)
        size = round(width * scale), round(height * scale)
        if min(size) < CELL:
            return np.empty((0, 6))
        image = crop([picture], np.array([[0, 0, width, height]]), size, self.device)
        boxes = self._proposals(image)
        if len(boxes):
            boxes = _square(boxes)
            boxes = _distinct(*_accept(self._sift(_cut(image, boxes, 24)), boxes, 0.7), 0.7)
        boxes = boxes * np.tile([width / size[0], height / size[1]], 2)
        boxes, scores = self._look(picture, boxes)
        boxes = _distinct(boxes[scores > 0.9], scores[scores > 0.9], 0.5)
        return boxes[np.argsort(-_area(boxes), kind="stable")]

    def follow(self, picture: Picture, faces: list[Faces]) -> list[Faces | None]:
        """Where each of `faces` is now, if it is still about there."""
        moved, scores = self._look(picture, np.reshape(faces, (-1, 6))[:, :4])
        return [face if score > 0.7 else None for face, score in zip(moved, scores, strict=True)]

    def _look(self, picture: Picture, boxes: Boxes) -> tuple[Faces, Scores]:
        if not len(boxes):
            return np.empty((0, 6)), np.empty(0)
        squares = _square(boxes)
        output = self._judge(crop([picture], squares, (48, 48), self.device))
        faces, scores = _advised(output, squares)
        # On a grid of eighths of a pixel, rounding differences between machines do not build up.
        return np.round(faces * 8) / 8, scores

    def _proposals(self, image: Tensor) -> Boxes:
        """Cells of an image pyramid that look like a face, in the pixels of `image`."""
        full = np.array(image.shape[:1:-1])
        found, level = [], image
        while min(level.shape[2:]) >= CELL:
            face, shift = self._propose(level)
            rows, columns = torch.where(face[0] > 0.6)
            corners = 2.0 * torch.stack([columns, rows], dim=1).cpu().numpy()
            cells = np.hstack([corners, corners + CELL]) * np.tile(full / level.shape[:1:-1], 2)
            found.append(_accept((face[0, rows, columns], shift[0, rows, columns]), cells, 0))
            level = functional.interpolate(
                level, scale_factor=PYRAMID_STEP, mode="bilinear", recompute_scale_factor=True
            )
        boxes, scores = map(np.concatenate, zip(*found, strict=True))
        return _distinct(boxes, scores, 0.8)


@cache
def face_finder(device: torch.device) -> FaceFinder:
    return FaceFinder(device)


def smallest_face(*sides: float) -> float:
    """That is looked for in a picture, in pixels."""
    return max(MIN_FACE_PIXELS, MIN_FACE_SHARE * min(sides))


def shared_area(box: Boxes, others: Boxes) -> Scores:
    """The overlap of `box` with each of `others`, as a share of the larger of the two."""
    sides = np.minimum(box[2:4], others[..., 2:4]) - np.maximum(box[:2], others[..., :2])
    shared: Scores = sides.clip(0).prod(-1) / np.maximum(_area(box), _area(others))
    return shared


def _area(boxes: Boxes) -> Scores:
    area: Scores = (boxes[..., 2:4] - boxes[..., :2]).prod(-1)
    return area


def _square(boxes: Boxes) -> Boxes:
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    half = (boxes[:, 2:] - boxes[:, :2]).max(1, keepdims=True) / 2
    return np.hstack([centres - half, centres + half])


def _advised(output: tuple[Tensor, Tensor], boxes: Boxes) -> tuple[Boxes, Scores]:
    """The boxes moved as a network advises (from `onet`, `Faces`), and their scores."""
    scores, shifts = (part.cpu().double().numpy() for part in output)
    sides = boxes[:, 2:] - boxes[:, :2]
    moved = boxes + shifts[:, :4] * np.tile(sides, 2)
    scores *= (moved[:, 2:] > moved[:, :2]).all(1)
    if shifts.shape[1] > 4:
        mouths = shifts[:, 4:].reshape(-1, 2, 5)[..., 3:].mean(-1)
        moved = np.hstack([moved, boxes[:, :2] + mouths * sides])
    return moved, scores


def _accept(output: tuple[Tensor, Tensor], boxes: Boxes, floor: float) -> tuple[Boxes, Scores]:
    moved, scores = _advised(output, boxes)
    return moved[scores > floor], scores[scores > floor]


def _distinct(boxes: Boxes, scores: Scores, limit: float) -> Boxes:
    """Non-maximum suppression: the best boxes, no two of which share more than `limit`."""
    waiting = boxes[np.argsort(-scores, kind="stable")]
    kept: list[Boxes] = []
    while len(waiting) and len(kept) < MAX_PROPOSALS:
        kept.append(waiting[0])
        waiting = waiting[shared_area(waiting[0], waiting) <= limit]
    return np.array(kept).reshape(-1, boxes.shape[1])


def _cut(image: Tensor, boxes: Boxes, size: int) -> Tensor:
    """Quick, aliased (boxes, 3, size, size) crops of one small (1, 3, height, width) image."""
    edges = torch.from_numpy(2 * boxes / np.tile(image.shape[:1:-1], 2) - 1).to(image)
    steps = (torch.arange(size, device=image.device) + 0.5) / size
    x, y = (torch.lerp(edges[:, [axis]], edges[:, [axis + 2]], steps) for axis in (0, 1))
    grid = torch.stack(torch.broadcast_tensors(x[:, None, :], y[:, :, None]), dim=-1)
    return functional.grid_sample(image.expand(len(boxes), -1, -1, -1), grid, align_corners=False)
