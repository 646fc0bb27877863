"""Scaled dot-product attention, by the fastest way that the device has."""

import math

import torch
from torch import Tensor
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

MIN_TOKENS = 256
SCORES_AT_ONCE = 2**21
"""About what a processor's cache holds."""


def attend(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    """Each is (batch, heads, tokens, width), as is the result."""
    tokens, width = query.shape[2:]
    on_cpu_in_bf16 = query.is_cpu and query.dtype == torch.bfloat16
    if not (on_cpu_in_bf16 and query.requires_grad and tokens >= MIN_TOKENS):
        return functional.scaled_dot_product_attention(query, key, value)
    # There, torch's fused kernel is no faster than in fp32, and plain products take half as long.
    heads = math.ceil(SCORES_AT_ONCE / tokens**2)
    parts = (x.flatten(0, 1).split(heads) for x in (query * width**-0.5, key, value))
    attended = [checkpoint(_plain, *part, use_reentrant=False) for part in zip(*parts, strict=True)]
    return torch.cat(attended).view(query.shape)


def _plain(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    return (query @ key.mT).softmax(-1) @ value
