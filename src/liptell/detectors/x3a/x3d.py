"""X3D (Feichtenhofer, CVPR 2020). It never strides in time, so it keeps a feature a frame."""

import torch
from torch import Tensor, nn

from liptell.core.settings import Weights
from liptell.detectors.x3a.config import X3dSize
from liptell.detectors.x3a.depthwise import Depthwise
from liptell.nn.weights import load_strictly, read_weights, renamed

WIDTHS, DEPTHS = (24, 48, 96, 192), (3, 5, 11, 7)
# Channels and blocks in each stage, then the width of the output. XS, S and M are one network,
# published at 4 x 160, 13 x 160 and 16 x 224 frames by pixels; L at 16 x 312.
SIZES: dict[X3dSize, tuple[tuple[int, ...], tuple[int, ...], int]] = {
    "tiny": ((8, 16, 32, 48), (1, 1, 2, 1), 128),
    "XS": (WIDTHS, DEPTHS, 2048),
    "S": (WIDTHS, DEPTHS, 2048),
    "M": (WIDTHS, DEPTHS, 2048),
    "L": (WIDTHS, (5, 10, 25, 15), 2048),
}
EXPANSION = 2.25

PYTORCHVIDEO_NAMES = {
    r"^blocks\.5\.proj\.": None,  # Kinetics' 400 classes
    r"^blocks\.0\.conv\.conv_t": "stem.0",
    r"^blocks\.0\.conv\.conv_xy": "stem.1",
    r"^blocks\.0\.norm": "stem.2",
    r"^blocks\.5\.pool\.pre_conv": "widen.0",
    r"^blocks\.5\.pool\.pre_norm": "widen.1",
    r"^blocks\.5\.pool\.post_conv": "project",
    **{rf"^blocks\.{stage + 1}\.res_blocks": f"stages.{stage}" for stage in range(4)},
    r"branch1_conv": "shortcut.0",
    r"branch1_norm": "shortcut.1",
    r"branch2\.conv_a": "body.0",
    r"branch2\.norm_a": "body.1",
    r"branch2\.conv_b": "body.3",
    r"branch2\.norm_b\.0": "body.4",
    r"branch2\.norm_b\.1\.block": "body.5.gate",
    r"branch2\.conv_c": "body.7",
    r"branch2\.norm_c": "body.8",
}


class SqueezeExcite(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        hidden = max(8, round(channels / 16 / 8) * 8)
        hidden += 8 * (hidden < 0.9 * channels / 16)
        self.gate = nn.Sequential(
            nn.Conv3d(channels, hidden, 1), nn.ReLU(), nn.Conv3d(hidden, channels, 1), nn.Sigmoid()
        )

    def forward(self, x: Tensor) -> Tensor:
        scaled: Tensor = x * self.gate(x.mean((2, 3, 4), keepdim=True))
        return scaled


class Bottleneck(nn.Module):
    """The first of a stage halves the picture. Every other one has squeeze-and-excitation."""

    def __init__(self, inputs: int, outputs: int, number: int) -> None:
        super().__init__()
        inner, stride = int(EXPANSION * outputs), (1, 2, 2) if number == 0 else (1, 1, 1)
        self.body = nn.Sequential(
            nn.Conv3d(inputs, inner, 1, bias=False),
            nn.BatchNorm3d(inner),
            nn.ReLU(),
            Depthwise(inner, (3, 3, 3), stride),
            nn.BatchNorm3d(inner),
            nn.Identity() if number % 2 else SqueezeExcite(inner),
            nn.SiLU(),
            nn.Conv3d(inner, outputs, 1, bias=False),
            nn.BatchNorm3d(outputs),
        )
        self.shortcut = nn.Sequential()
        if number == 0:
            self.shortcut.append(nn.Conv3d(inputs, outputs, 1, stride, bias=False))
        if inputs != outputs:
            self.shortcut.append(nn.BatchNorm3d(outputs))

    def forward(self, x: Tensor) -> Tensor:
        return torch.relu(self.shortcut(x) + self.body(x))


class X3d(nn.Module):
    def __init__(self, size: X3dSize) -> None:
        super().__init__()
        widths, depths, self.width = SIZES[size]
        first, inner = widths[0], int(EXPANSION * widths[-1])
        self.stem = nn.Sequential(
            nn.Conv3d(3, first, (1, 3, 3), (1, 2, 2), (0, 1, 1), bias=False),
            Depthwise(first, (5, 1, 1)),
            nn.BatchNorm3d(first),
            nn.ReLU(),
        )
        self.stages = nn.Sequential(
            *(
                nn.Sequential(*(Bottleneck(width if i else before, width, i) for i in range(depth)))
                for before, width, depth in zip((first, *widths), widths, depths, strict=False)
            )
        )
        self.stages.worth_compiling = size != "tiny"  # type: ignore[assignment]
        self.widen = nn.Sequential(
            nn.Conv3d(widths[-1], inner, 1, bias=False), nn.BatchNorm3d(inner), nn.ReLU()
        )
        self.project = nn.Conv3d(inner, self.width, 1, bias=False)

    def forward(self, video: Tensor, per_frame: bool) -> Tensor:
        """From (batch, frames, size, size, 3) uint8 RGB, (batch, frames or 1, width)."""
        x = self.frames(video)
        x = x if per_frame else x.mean(2, keepdim=True)
        return torch.relu(self.project(x)).flatten(2).mT

    def frames(self, video: Tensor) -> Tensor:
        """(batch, channels, frames, 1, 1)."""
        x = ((video / 255 - 0.45) / 0.225).permute(0, 4, 1, 2, 3)  # channels stay last in memory
        pooled: Tensor = self.widen(self.stages(self.stem(x))).mean((3, 4), keepdim=True)
        return pooled

    def load_published(self, source: Weights) -> None:
        """From a pytorchvideo checkpoint."""
        tensors = renamed(read_weights(source), PYTORCHVIDEO_NAMES)
        load_strictly(self, tensors, source, "its classifier was left out")
