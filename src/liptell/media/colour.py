"""From a frame's YUV, whatever its range, depth and dynamic range, to ordinary RGB."""

from functools import cache

import av
import numpy as np
import torch
from av.video.reformatter import ColorPrimaries, ColorRange, ColorTrc
from torch import Tensor

# Red's and blue's share of luma, by FFmpeg's number for the colour space: BT.709 and BT.2020.
LUMA_SHARES = {1: (0.2126, 0.0722), 9: (0.2627, 0.0593), 10: (0.2627, 0.0593)}
BT601 = (0.299, 0.114)
BT2020_TO_709 = [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]]
WHITE_NITS = 203
"""Where HDR puts the white of an ordinary picture (ITU-R BT.2408)."""
KNEE = 0.8
"""Light above this share of white is rolled off, so that highlights keep some detail."""


def to_rgb(yuv: Tensor, frame: av.VideoFrame) -> Tensor:
    """From (crops, 3, pixels) in the codes of `frame` to the same shape, as RGB from 0 to 255."""
    full_range = frame.color_range == ColorRange.JPEG or "yuvj" in frame.format.name
    bits = frame.format.components[0].bits
    matrix, offset = _matrix(frame.colorspace, full_range, bits, yuv.device)
    rgb = (matrix @ yuv + offset).clamp_(0, 255)
    if frame.color_trc not in (ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67):
        return rgb
    nits = _pq(rgb / 255) if frame.color_trc == ColorTrc.SMPTE2084 else _hlg(rgb / 255)
    if frame.color_primaries != ColorPrimaries.BT709:
        nits = (nits.new_tensor(BT2020_TO_709) @ nits).clamp_(min=0)
    return 255 * _rolled_off(nits / WHITE_NITS) ** (1 / 2.4)


@cache
def _matrix(space: int, full_range: bool, bits: int, device: torch.device) -> tuple[Tensor, Tensor]:
    red, blue = LUMA_SHARES.get(space, BT601)
    luma = np.array([red, 1 - red - blue, blue])
    v, _, u = np.eye(3) - luma
    to_yuv = np.stack([luma, u / (2 - 2 * blue), v / (2 - 2 * red)])
    black, scale = (0, [255, 255, 255]) if full_range else (16, [219, 224, 224])
    matrix = np.linalg.inv(to_yuv) * 255 / np.array(scale)
    offset = -matrix @ np.array([[black], [128], [128]])
    matrix /= 2 ** (bits - 8)
    return torch.tensor(matrix).float().to(device), torch.tensor(offset).float().to(device)


def _pq(signal: Tensor) -> Tensor:
    """Nits, by SMPTE ST 2084."""
    power = signal ** (1 / 78.84375)
    ratio = (power - 0.8359375).clamp_(min=0) / (18.8515625 - 18.6875 * power)
    return 10_000 * ratio ** (1 / 0.1593017578125)


def _hlg(signal: Tensor) -> Tensor:
    """Nits on the reference display of 1,000, by ITU-R BT.2100."""
    bright = (((signal - 0.55991073) / 0.17883277).exp() + 0.28466892) / 12
    scene = torch.where(signal <= 0.5, signal**2 / 3, bright)
    luminance = scene.new_tensor([[0.2627, 0.678, 0.0593]]) @ scene
    return 1000 * luminance**0.2 * scene


def _rolled_off(light: Tensor) -> Tensor:
    """All three channels are scaled alike, which keeps the hue."""
    peak = light.amax(1, keepdim=True).clamp_(min=KNEE)
    return light * (KNEE + (1 - KNEE) * torch.tanh((peak - KNEE) / (1 - KNEE))) / peak
