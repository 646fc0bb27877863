"""AASIST (Jung et al., ICASSP 2022): graph attention over a raw waveform's bands and moments."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from liptell.core.settings import Weights
from liptell.detectors.x3a.config import AasistSize
from liptell.detectors.x3a.graphs import Branch, GraphAttention, GraphPool
from liptell.nn.mel import HIGHEST, mel_spaced
from liptell.nn.weights import load_strictly, read_weights, renamed

TAPS = 129


class Size(NamedTuple):
    filters: int
    channels: tuple[int, ...]
    graph_width: int
    kept: tuple[float, float, float]
    """The share of the spectral, temporal and joint nodes that pooling keeps."""


SIZES: dict[AasistSize, Size] = {
    "tiny": Size(24, (8, 8, 16, 16, 16, 16), 16, (0.5, 0.7, 0.7)),
    "L": Size(70, (32, 32, 24, 24, 24, 24), 32, (0.4, 0.5, 0.7)),
    "full": Size(70, (32, 32, 64, 64, 64, 64), 32, (0.5, 0.7, 0.5)),
}

PUBLISHED_NAMES = {
    r"\.bn1\.": None,  # in the checkpoints, but their code never uses its result
    r"^first_bn": "first_norm",
    r"^encoder\.(\d)\.0\.": r"encoder.\1.",
    r"conv_downsample": "shortcut",
    r"\.bn2?\.": ".norm.",
    r"^pos_S": "band_positions",
    r"^GAT_layer_S": "bands.0",
    r"^pool_S": "bands.1",
    r"^GAT_layer_T": "moments.0",
    r"^pool_T": "moments.1",
    **{rf"^master{n}": f"branches.{n - 1}.master" for n in (1, 2)},
    **{rf"^HtrgGAT_layer_ST{n}1": f"branches.{n - 1}.first" for n in (1, 2)},
    **{rf"^HtrgGAT_layer_ST{n}2": f"branches.{n - 1}.second" for n in (1, 2)},
    **{rf"^pool_hS{n}": f"branches.{n - 1}.pool_bands" for n in (1, 2)},
    **{rf"^pool_hT{n}": f"branches.{n - 1}.pool_moments" for n in (1, 2)},
    r"proj_type1": "from_moments",
    r"proj_type2": "from_bands",
    r"att_weightM": "master_scorer",
    r"att_weight11": "moment_scorer",
    r"att_weight22": "band_scorer",
    r"att_weight12": "mixed_scorer",
    r"att_weight": "scorer",
    r"\.(att_proj|proj_with_att|proj_without_att)M\.": r".to_master.\1.",
    r"(?<!to_master)\.(att_proj|proj_with_att|proj_without_att)\.": r".to_nodes.\1.",
    r"att_proj": "compare",
    r"proj_with_att": "gathered",
    r"proj_without_att": "own",
    r"^out_layer": "classes",
}


def band_filters(count: int) -> Tensor:
    """(count, 1, taps) band-pass filters whose edges are evenly spaced in mel."""
    cutoffs = mel_spaced(count + 1, torch.float64)[:, None] / HIGHEST
    low_pass = cutoffs * torch.sinc(cutoffs * (torch.arange(TAPS) - TAPS // 2))
    return (low_pass.diff(dim=0) * torch.hamming_window(TAPS, periodic=False)).float()[:, None]


class Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(inputs, outputs, (2, 3), padding=(1, 1))
        self.norm = nn.BatchNorm2d(outputs)
        self.conv2 = nn.Conv2d(outputs, outputs, (2, 3), padding=(0, 1))
        same = inputs == outputs
        self.shortcut = (
            nn.Identity() if same else nn.Conv2d(inputs, outputs, (1, 3), padding=(0, 1))
        )

    def forward(self, x: Tensor) -> Tensor:
        x = self.conv2(functional.selu(self.norm(self.conv1(x)))) + self.shortcut(x)
        return functional.max_pool2d(x, (1, 3))


class Aasist(nn.Module):
    filters: Tensor

    def __init__(self, name: AasistSize) -> None:
        super().__init__()
        size = SIZES[name]
        width = size.channels[-1]
        self.register_buffer("filters", band_filters(size.filters), persistent=False)
        self.first_norm = nn.BatchNorm2d(1)
        self.encoder = nn.Sequential(
            *map(Residual, (1, *size.channels[:-1]), size.channels, strict=True)
        )
        self.band_positions = nn.Parameter(torch.randn(1, size.filters // 3, width))
        self.bands = nn.Sequential(GraphAttention(width), GraphPool(width, size.kept[0]))
        self.moments = nn.Sequential(GraphAttention(width), GraphPool(width, size.kept[1]))
        self.branches = nn.ModuleList(
            Branch(width, size.graph_width, size.kept[2]) for _ in range(2)
        )
        self.dropout = nn.Dropout(0.5)
        self.classes = nn.Linear(5 * size.graph_width, 2)

    def nodes(self, audio: Tensor) -> tuple[Tensor, Tensor]:
        """(batch, bands, width) and (batch, moments, width)."""
        x = functional.conv1d(audio[:, None], self.filters).abs()[:, None]
        x = functional.selu(self.first_norm(functional.max_pool2d(x, 3)))
        x = self.encoder(x.to(memory_format=torch.channels_last)).abs()
        return x.amax(3).mT, x.amax(2).mT

    def embed(self, audio: Tensor) -> Tensor:
        """From (batch, samples) in -1..1, all of it sound and none padding, (batch, 5 x width)."""
        bands, moments = self.nodes(audio)
        bands, moments = self.bands(bands + self.band_positions), self.moments(moments)
        moments, bands, master = map(
            torch.maximum, *(branch(moments, bands) for branch in self.branches), strict=True
        )
        parts = (
            moments.abs().amax(1),
            moments.mean(1),
            bands.abs().amax(1),
            bands.mean(1),
            master[:, 0],
        )
        return torch.cat(parts, dim=1)

    def classify(self, embedding: Tensor) -> Tensor:
        """(batch, 2) logits: fake, then genuine, as published."""
        logits: Tensor = self.classes(self.dropout(embedding))
        return logits

    def forward(self, audio: Tensor) -> Tensor:
        return self.classify(self.embed(audio))

    def load_published(self, source: Weights) -> None:
        load_strictly(
            self,
            renamed(read_weights(source), PUBLISHED_NAMES),
            source,
            "its unused norms were left out",
        )
