"""Pre-norm transformer blocks on (batch, tokens, width)."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from liptell.nn.attention import attend

WORTH_COMPILING = 256
"""A narrower transformer takes less time than decoding its video does."""


class Block(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads, self.worth_compiling = heads, width >= WORTH_COMPILING
        self.attention_norm = nn.LayerNorm(width, eps=1e-6)
        self.qkv = nn.Linear(width, 3 * width)
        self.attention_out = nn.Linear(width, width)
        self.mlp_norm = nn.LayerNorm(width, eps=1e-6)
        self.mlp = nn.Sequential(
            nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )

    def forward(self, x: Tensor) -> Tensor:
        qkv = self.qkv(self.attention_norm(x)).unflatten(-1, (3, self.heads, -1))
        attended = attend(*qkv.permute(2, 0, 3, 1, 4))
        x = x + self.attention_out(attended.transpose(1, 2).flatten(2))
        out: Tensor = x + self.mlp(self.mlp_norm(x))
        return out


class Transformer(nn.Module):
    """Projects tokens laid out on `grid`, adds learned positions, and runs the blocks."""

    def __init__(
        self, inputs: int, grid: tuple[int, ...], width: int, depth: int, heads: int
    ) -> None:
        super().__init__()
        self.embed = nn.Linear(inputs, width)
        self.positions = nn.Parameter(sinusoids(grid, width)[None])
        self.blocks = nn.Sequential(*(Block(width, heads) for _ in range(depth)))
        self.norm = nn.LayerNorm(width, eps=1e-6)

    def forward(self, tokens: Tensor) -> Tensor:
        out: Tensor = self.norm(self.blocks(self.embed(tokens) + self.positions))
        return out


def sinusoids(grid: tuple[int, ...], width: int) -> Tensor:
    """(cells, width) waves along each axis of a grid: positions that know their neighbours."""
    cells = torch.cartesian_prod(*(torch.arange(size) for size in grid)).view(-1, len(grid))
    rates = 100 ** -torch.linspace(0, 1, width // (2 * len(grid))) * torch.pi / 2
    angles = (cells[:, :, None] * rates).flatten(1)
    waves = torch.cat([angles.sin(), angles.cos()], dim=1)
    return functional.pad(waves, (0, width - waves.shape[1]))


def mlp(*widths: int, dropout: float = 0.0) -> nn.Sequential:
    """Linear layers through `widths`, with GELU and dropout between them."""
    layers = nn.Sequential(nn.Linear(widths[0], widths[1]))
    for inputs, outputs in pairwise(widths[1:]):
        layers.extend([nn.GELU(), nn.Dropout(dropout), nn.Linear(inputs, outputs)])
    return layers
