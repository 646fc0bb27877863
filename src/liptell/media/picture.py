"""A decoded frame, and crops cut straight from its YUV planes.

Only the pixels under a crop are ever read, and only the crop's own are converted to RGB.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Self, cast

import av
import numpy as np
import torch
from av.video.reformatter import ColorRange, Colorspace
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from liptell.media.colour import to_rgb

Boxes = NDArray[np.float64]
"""(..., 4): left, top, right and bottom, in the pixels of the picture as it is displayed."""
Plane = NDArray[np.uint8 | np.int16]

# The formats whose planes are read as they are, with the type of a sample.
PLANAR = {
    name.format(chroma): sample
    for name, sample in {"yuv{}p": "u1", "yuvj{}p": "u1", "yuv{}p10le": "<i2"}.items()
    for chroma in (420, 422, 444)
}
# What a GPU decodes to: the same samples, with U and V in one plane.
INTERLEAVED = {"nv12": "yuv420p", "p010le": "yuv420p10le"}


@dataclass(frozen=True)
class Orientation:
    """What a player does to the stored picture: it swaps the axes, and then reverses either."""

    swapped: bool = False
    down: int = 1
    across: int = 1

    @classmethod
    def of(cls, frame: av.VideoFrame) -> Self:
        """By the display matrix, which can mirror as well as turn."""
        if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
            return cls()
        a, b, _, c, d = np.frombuffer(matrix, np.int32)[:5].tolist()
        swapped = abs(b) > abs(a)
        down, across = (b, c) if swapped else (d, a)
        return cls(swapped, -1 if down < 0 else 1, -1 if across < 0 else 1)

    def upright(self, plane: Plane) -> Plane:
        return (plane.T if self.swapped else plane)[:: self.down, :: self.across]


@dataclass(eq=False)
class Picture:
    frame: av.VideoFrame
    pixel_aspect: float
    orientation: Orientation = Orientation()

    @cached_property
    def size(self) -> tuple[float, float]:
        """Width and height as displayed: upright, with square pixels."""
        width, height = self.frame.width * self.pixel_aspect, float(self.frame.height)
        return (height, width) if self.orientation.swapped else (width, height)

    @cached_property
    def yuv(self) -> av.VideoFrame:
        if self.frame.format.name in PLANAR:
            return self.frame
        if planar := INTERLEAVED.get(self.frame.format.name):
            return self.frame.reformat(format=planar)
        return self.frame.reformat(
            format="yuv420p", dst_colorspace=Colorspace.ITU709, dst_color_range=ColorRange.MPEG
        )

    @cached_property
    def planes(self) -> list[Plane]:
        """Y, U and V, upright, as views of the decoder's memory."""
        sample = PLANAR[self.yuv.format.name]
        return [
            self.orientation.upright(
                np.frombuffer(cast("bytes", plane), sample).reshape(plane.height, -1)[
                    :, : plane.width
                ]
            )
            for plane in self.yuv.planes
        ]

    def glimpse(self, box: Boxes, side: int, planes: int = 3) -> NDArray[np.float32]:
        """(planes, side, side) single samples from a grid over `box`, in 8-bit steps.

        It is aliased, and costs almost nothing whatever the resolution.
        """
        (left, top, right, bottom), (width, height) = box[:4].tolist(), self.size
        samples = np.empty((planes, side, side), np.float32)
        for i, plane in enumerate(self.planes[:planes]):
            if i < 2:  # V lies as U does
                rows = _grid(top / height, bottom / height, side, plane.shape[0])
                columns = _grid(left / width, right / width, side, plane.shape[1])
            samples[i] = plane[rows].take(columns, axis=1)
        samples /= plane.itemsize**2
        return samples


@lru_cache(maxsize=64)
def _grid(low: float, high: float, count: int, limit: int) -> NDArray[np.intp]:
    """Evenly spread pixels between two shares of an axis. Pictures are compared on one grid."""
    places = (low + (high - low) * (np.arange(count) + 0.5) / count) * limit
    return places.clip(0, limit - 1).astype(np.intp)


def crop(
    pictures: Sequence[Picture], boxes: Boxes, size: tuple[int, int], device: torch.device
) -> Tensor:
    """Cut a box from each of the like-sized `pictures`, or several boxes from one picture.

    `size` is (width, height). Returns (boxes, 3, height, width), float RGB from 0 to 255. Boxes
    need not fall on whole pixels, and the picture's edge is repeated where they stick out.
    """
    first = pictures[0]
    shares = boxes / np.tile(first.size, 2)
    luma = _resample([picture.planes[:1] for picture in pictures], shares, size, device)
    chroma = _resample([picture.planes[1:] for picture in pictures], shares, size, device)
    rgb = to_rgb(torch.cat([luma, chroma], dim=1).flatten(2), first.yuv)
    return rgb.view(-1, 3, *size).mT


def _resample(
    planes: list[list[Plane]],
    shares: Boxes,
    size: tuple[int, int],
    device: torch.device,
) -> Tensor:
    """Crop, anti-alias and resize: (boxes, planes, width, height), so with its axes swapped."""
    height, width = planes[0][0].shape
    rows, down = _filter(shares[:, 1] * height, shares[:, 3] * height, size[1], height)
    columns, across = _filter(shares[:, 0] * width, shares[:, 2] * width, size[0], width)
    region = np.array([[plane[rows, columns] for plane in picture] for picture in planes])
    return _mix_rows(_mix_rows(torch.from_numpy(region).to(device).float(), *down).mT, *across)


def _filter(
    low: NDArray[np.float64], high: NDArray[np.float64], size: int, limit: int
) -> tuple[slice, tuple[NDArray[np.intp], NDArray[np.float32]]]:
    """The source pixels needed along one axis; and (boxes, size, taps) places and weights in it."""
    step = (high - low)[:, None, None] / size
    centres = low[:, None, None] - 0.5 + np.arange(0.5, size)[:, None] * step
    centres, reach = np.minimum(np.maximum(centres, 0), limit - 1), np.maximum(step, 1)
    places = np.maximum(centres - reach + 1, 0).astype(np.intp) + np.arange(
        int(2 * reach.max()) + 1
    )
    weights = np.maximum(reach - abs(places - centres), 0, dtype=np.float32) * (places < limit)
    start, stop = int(places.min()), min(int(places.max()) + 1, limit)
    taps = np.minimum(places, limit - 1) - start, weights / weights.sum(-1, keepdims=True)
    return slice(start, stop), taps


def _mix_rows(x: Tensor, places: NDArray[np.intp], weights: NDArray[np.float32]) -> Tensor:
    """For each box, weighted sums of rows of (boxes or 1, planes, rows, columns).

    That is what an embedding bag computes. A matrix product would spend most of its time on zeros.
    """
    pictures, planes, rows, columns = x.shape
    boxes, size, taps = places.shape
    numbers = places[:, None] + rows * np.arange(pictures * planes).reshape(pictures, planes, 1, 1)
    bags, shares = (
        torch.from_numpy(each.reshape(-1, taps)).to(x.device)
        for each in (numbers, weights.repeat(planes, 0))
    )
    table = x.reshape(-1, columns).contiguous()
    mixed = functional.embedding_bag(bags, table, mode="sum", per_sample_weights=shares)
    return mixed.view(boxes, planes, size, columns)
