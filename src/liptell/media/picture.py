"""A decoded frame, and crops cut straight from its YUV planes.

Only the pixels under a crop are ever read, and only the crop's own are converted to RGB.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import cast

import av
import numpy as np
import torch
from av.video.reformatter import ColorRange, Colorspace
from numpy.typing import NDArray
from torch import Tensor

Boxes = NDArray[np.float64]
"""(..., 4): left, top, right and bottom, in the pixels of the picture as it is displayed."""

PLANAR = {"yuv420p", "yuv422p", "yuv444p", "yuvj420p", "yuvj422p", "yuvj444p"}
# Red's and blue's share of luma, by FFmpeg's number for the colour space: BT.709 and BT.2020.
LUMA_SHARES = {1: (0.2126, 0.0722), 9: (0.2627, 0.0593), 10: (0.2627, 0.0593)}
BT601 = (0.299, 0.114)


@dataclass
class Picture:
    frame: av.VideoFrame
    pixel_aspect: float

    @cached_property
    def size(self) -> tuple[float, float]:
        """Width and height as displayed: upright, with square pixels."""
        width, height = self.frame.width * self.pixel_aspect, float(self.frame.height)
        return (height, width) if self._quarter_turns % 2 else (width, height)

    @cached_property
    def yuv(self) -> av.VideoFrame:
        if self.frame.format.name in PLANAR:
            return self.frame
        return self.frame.reformat(
            format="yuv420p", dst_colorspace=Colorspace.ITU709, dst_color_range=ColorRange.MPEG
        )

    @cached_property
    def planes(self) -> list[NDArray[np.uint8]]:
        """Y, U and V, upright, as views of the decoder's memory."""
        stored = (
            np.frombuffer(cast("bytes", plane), np.uint8).reshape(plane.height, -1)[
                :, : plane.width
            ]
            for plane in self.yuv.planes
        )
        return [np.rot90(plane, self._quarter_turns) for plane in stored]

    @cached_property
    def _quarter_turns(self) -> int:
        return round(self.frame.rotation / 90) % 4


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
    full_range = first.yuv.color_range == ColorRange.JPEG or "yuvj" in first.yuv.format.name
    matrix, offset = _to_rgb(first.yuv.colorspace, full_range, device)
    rgb = matrix @ torch.cat([luma, chroma], dim=1).flatten(2) + offset
    return rgb.clamp_(0, 255).view(-1, 3, size[1], size[0])


def _resample(
    planes: list[list[NDArray[np.uint8]]],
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


@cache
def _to_rgb(colour_space: int, full_range: bool, device: torch.device) -> tuple[Tensor, Tensor]:
    red, blue = LUMA_SHARES.get(colour_space, BT601)
    luma = np.array([red, 1 - red - blue, blue])
    v, _, u = np.eye(3) - luma
    to_yuv = np.stack([luma, u / (2 - 2 * blue), v / (2 - 2 * red)])
    black, scale = (0, [255, 255, 255]) if full_range else (16, [219, 224, 224])
    matrix = np.linalg.inv(to_yuv) * 255 / np.array(scale)
    offset = -matrix @ np.array([[black], [128], [128]])
    return torch.tensor(matrix).float().to(device), torch.tensor(offset).float().to(device)
