"""Where networks run, and in what precision they train."""

from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor


def best_device() -> torch.device:
    """The GPU when there is one. `CUDA_VISIBLE_DEVICES` picks among several, or hides them."""
    if not torch.cuda.is_available():
        return torch.device("cpu")
    torch.backends.cudnn.allow_tf32 = False  # so that fp32 gives what it does on a CPU
    return torch.device("cuda")


def has_bf16(device: torch.device) -> bool:
    """Whether bf16 is native here. Emulated, it is slower than fp32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()


def on_device(array: NDArray[Any], device: torch.device) -> Tensor:
    """A copy to a GPU goes through pinned memory, so that the caller need not wait for it."""
    tensor = torch.from_numpy(array)
    return tensor if device.type == "cpu" else tensor.pin_memory().to(device, non_blocking=True)
