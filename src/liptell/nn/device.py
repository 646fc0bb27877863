"""Where networks run, and in what precision they train."""

import torch


def best_device() -> torch.device:
    """The GPU when there is one. `CUDA_VISIBLE_DEVICES` picks among several, or hides them."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def has_bf16(device: torch.device) -> bool:
    """Whether bf16 is native here. Emulated, it is slower than fp32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
