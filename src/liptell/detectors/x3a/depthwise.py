"""A depthwise 3D convolution that a CPU can train.

oneDNN has a fast kernel for its forward pass but none for its gradients, which would take four
fifths of a step. Both can be written as convolutions for which it has one.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.grad import conv2d_weight

Triple = tuple[int, int, int]


class Depthwise(nn.Conv3d):
    """Padded to keep its size, but for a stride in height and width."""

    def __init__(self, channels: int, kernel: Triple, stride: Triple = (1, 1, 1)) -> None:
        frames, rows, columns = (size // 2 for size in kernel)
        padding = frames, rows, columns
        super().__init__(channels, channels, kernel, stride, padding, groups=channels, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        if x.is_cpu and torch.is_grad_enabled():
            out: Tensor = _Convolve.apply(x, self.weight, self.stride, self.padding)
            return out
        return super().forward(x)


class _Convolve(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, stride: Triple, padding: Triple) -> Tensor:
        context.save_for_backward(x, weight)
        context.stride, context.padding = stride, padding
        return functional.conv3d(x, weight, None, stride, padding, groups=len(weight))

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None, None]:
        x, weight = context.saved_tensors
        stride, padding = context.stride, context.padding
        spread = gradient
        if gradient.shape != x.shape:  # zeros go where the stride skipped
            spread = torch.zeros_like(x, dtype=gradient.dtype)
            spread[..., :: stride[1], :: stride[2]] = gradient
        mirrored = weight.flip(2, 3, 4).to(gradient.dtype)
        for_input = functional.conv3d(spread, mirrored, padding=padding, groups=len(weight))
        for_weight = torch.zeros_like(weight)
        for frames, gradients in zip(x, gradient, strict=True):
            _add_weight_gradient(for_weight, frames, gradients, stride, padding)
        return for_input, for_weight, None, None


def _add_weight_gradient(
    total: Tensor, frames: Tensor, gradients: Tensor, stride: Triple, padding: Triple
) -> None:
    """For one video. Each moment of the kernel is a 2D convolution with the frames as its batch."""
    frames, gradients = (x.transpose(0, 1).to(total.dtype) for x in (frames, gradients))
    for lag, moment in enumerate(total.unbind(2), -padding[0]):
        if (count := len(frames) - abs(lag)) > 0:
            inputs, outputs = frames[max(lag, 0) :][:count], gradients[max(-lag, 0) :][:count]
            moment += conv2d_weight(
                inputs, moment.shape, outputs, stride[1:], padding[1:], groups=len(total)
            )
