"""Starting AVFF's encoders from published ones."""

import torch
from torch import Tensor

from liptell.core.errors import LiptellError
from liptell.core.settings import Weights
from liptell.detectors.avff.backbone import PIXEL_CENTRE, PIXEL_SCALE, Backbone
from liptell.detectors.avff.config import Config
from liptell.nn.transformer import Transformer
from liptell.nn.vit_weights import IMAGENET_MEAN, IMAGENET_STD, in_our_layout, resized
from liptell.nn.weights import load_strictly, read_weights

ENCODER_ONLY = "any decoder or classifier was left out"
# Patches across the 128 mel bins that both were published with. AST's overlap.
AST_BANDS, AUDIOMAE_BANDS = 12, 8


def start_from_published(backbone: Backbone, config: Config) -> None:
    if source := config.backbone.video_weights:
        load_video_encoder(backbone.video_encoder, source)
    if source := config.backbone.audio_weights:
        load_audio_encoder(backbone.audio_encoder, config.input.audio_grid, source)


def load_video_encoder(encoder: Transformer, source: Weights) -> None:
    """From VideoMAE's layout or MARLIN's."""
    published = read_weights(source)
    marlin = any("patch_embedding.projection" in name for name in published)
    tensors = in_our_layout(published)
    if tensors["embed.weight"].ndim != 5:
        raise LiptellError(f"{source} is not a video encoder: its patches have no time axis.")
    # Their scaling of pixels goes into the patch embedding. MARLIN reads plain 0..1.
    mean, std = (
        (torch.zeros(3), torch.ones(3))
        if marlin
        else map(torch.tensor, (IMAGENET_MEAN, IMAGENET_STD))
    )
    kernel = tensors["embed.weight"].movedim(1, -1) / std
    tensors["embed.bias"] += (kernel * (PIXEL_CENTRE / 255 - mean)).flatten(1).sum(1)
    tensors["embed.weight"] = kernel.flatten(1) * PIXEL_SCALE / 255
    _, tokens, width = encoder.positions.shape
    tensors["positions"] = _fixed_positions(tokens, width)
    load_strictly(
        encoder,
        tensors,
        source,
        f"its fixed positions were computed for {tokens} tokens",
        ENCODER_ONLY,
    )


def load_audio_encoder(encoder: Transformer, grid: tuple[int, int], source: Weights) -> None:
    """From AudioMAE's layout, which puts time first, or AST's, which puts frequency first."""
    tensors = in_our_layout(read_weights(source))
    ast = "distillation_token" in tensors
    special = [
        name for name in ("cls_token", "distillation_token") if tensors.pop(name, None) is not None
    ]
    bands = AST_BANDS if ast else AUDIOMAE_BANDS
    table = tensors.get("positions", torch.empty(1, 0, 0))[0, len(special) :]
    if not len(table) or len(table) % bands or tensors["embed.weight"].shape[1] != 1:
        raise LiptellError(f"{source} is not an AudioMAE or AST encoder of 128 mel bins.")
    table = (
        table.unflatten(0, (bands, -1)).transpose(0, 1) if ast else table.unflatten(0, (-1, bands))
    )
    tensors["embed.weight"] = (
        tensors["embed.weight"].mT if ast else tensors["embed.weight"]
    ).flatten(1)
    tensors["positions"] = resized(table, grid)
    change = f"positions were resized from {tuple(table.shape[:2])} to {grid} (time, frequency)"
    load_strictly(encoder, tensors, source, change, f"left out: {', '.join(special)}", ENCODER_ONLY)


def _fixed_positions(tokens: int, width: int) -> Tensor:
    """The original transformer's table, over the tokens in one row. VideoMAE does not store it."""
    angles = torch.arange(tokens)[:, None] / 10_000 ** (torch.arange(0, width, 2).double() / width)
    return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)[None].float()
