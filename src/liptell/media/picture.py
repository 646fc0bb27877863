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
    return rgb.view(-1, 3, size[1], size[0])


def _resample(
    planes: list[list[Plane]],
    shares: Boxes,
    size: tuple[int, int],
    device: torch.device,
) -> Tensor:
    """Crop, anti-alias and resize in one pass: a matrix product along each axis."""
    height, width = planes[0][0].shape
    columns, across = _filter(shares[:, 0] * width, shares[:, 2] * width, size[0], width, device)
    rows, down = _filter(shares[:, 1] * height, shares[:, 3] * height, size[1], height, device)
    region = np.array([[plane[rows, columns] for plane in picture] for picture in planes])
    return down[:, None] @ torch.from_numpy(region).to(device).float() @ across[:, None].mT


def _filter(
    low: NDArray[np.float64], high: NDArray[np.float64], size: int, limit: int, device: torch.device
) -> tuple[slice, Tensor]:
    """The source pixels needed along one axis, and their (boxes, size, pixels) triangle weights."""
    step = (high - low)[:, None] / size
    centres = (low[:, None] + (np.arange(size) + 0.5) * step - 0.5).clip(0, limit - 1)
    reach = np.maximum(step, 1)
    start = max(0, int((centres - reach).min()))
    stop = min(limit, int((centres + reach).max()) + 1)
    centre, radius = (
        torch.tensor(part[..., None], dtype=torch.float32, device=device)
        for part in (centres - start, reach)
    )
    weights = (radius - (torch.arange(stop - start, device=device) - centre).abs_()).clamp_(min=0)
    return slice(start, stop), weights.div_(weights.sum(-1, keepdim=True))
