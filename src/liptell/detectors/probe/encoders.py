"""The frozen encoders. Each turns a few seconds of its stream into a vector for each frame."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from liptell.detectors.probe.config import PATCH, FaceEncoder, SpeechEncoder
from liptell.nn.batching import batched
from liptell.nn.spectrogram import level
from liptell.nn.transformer import Block
from liptell.nn.vit_weights import IMAGENET_MEAN, IMAGENET_STD, in_our_layout, resized
from liptell.nn.weights import load_strictly, read_weights, renamed

FRAMES_A_BATCH = 128
SOUNDS_A_BATCH = 2


class Face(nn.Module):
    def __init__(self, config: FaceEncoder, size: int) -> None:
        super().__init__()
        self.config, self.side = config, size // PATCH
        self.embed = nn.Conv2d(3, config.width, PATCH, PATCH)
        self.first_token = nn.Parameter(torch.zeros(1, 1, config.width))
        self.positions = nn.Parameter(torch.zeros(1, self.side**2, config.width))
        self.blocks = nn.ModuleList(Block(config.width, config.heads) for _ in range(config.layers))
        self.outputs = 2 * config.layers * config.width

    def layers(self, video: Tensor) -> list[Tensor]:
        """From (frames, size, size, 3) uint8 RGB, each layer's (frames, side, side, width)."""
        mean, std = (torch.tensor(x, device=video.device) for x in (IMAGENET_MEAN, IMAGENET_STD))
        patches = self.embed(((video / 255 - mean) / std).permute(0, 3, 1, 2)).flatten(2).mT
        x = torch.cat(
            [self.first_token.expand(video.shape[0], -1, -1), patches + self.positions], dim=1
        )
        found = []
        for block in self.blocks:
            x = block(x)
            found.append(x[:, 1:].unflatten(1, (self.side, self.side)))
        return found

    def forward(self, video: Tensor) -> Tensor:
        """(frames, outputs): from each layer, how the mouth looks and how much that is changing.

        The second finds the flicker of a face that was generated a frame at a time.
        """
        parts = []
        for mouth in batched(self.mouths, video, rows=FRAMES_A_BATCH):
            steps = mouth.diff(dim=0).abs().mean(1)
            motion = (torch.cat([steps[:1], steps]) + torch.cat([steps, steps[-1:]])) / 2
            parts += [mouth.mean(1), motion]
        return torch.cat(parts, dim=1)

    def mouths(self, video: Tensor) -> tuple[Tensor, ...]:
        """From each layer, (frames, tokens, width)."""
        return tuple(middle(layer).flatten(1, 2) for layer in self.layers(video))

    def load_published(self) -> None:
        source, count = self.config.weights, self.config.layers
        later = {rf"^blocks\.(?!({'|'.join(map(str, range(count)))})\.)|^norm\.": None}
        tensors = renamed(in_our_layout(read_weights(source)), later)
        changes = [f"kept its first {count} layers"]
        if {"cls_token", "positions"} <= tensors.keys():  # if not, loading says what is missing
            first, table = tensors["positions"][:, :1], tensors["positions"][0, 1:]
            side = math.isqrt(len(table))
            tensors["first_token"] = tensors.pop("cls_token") + first
            tensors["positions"] = resized(
                table[: side**2].unflatten(0, (side, side)), (self.side, self.side)
            )
            changes.append(f"positions were resized from {side} to {self.side} a side")
        load_strictly(self, tensors, source, *changes)


def middle(pictures: Tensor) -> Tensor:
    """Of (frames, side, side, channels) round a mouth, the part that the lips fill."""
    side = pictures.shape[1]
    return pictures[:, side // 4 : side - side // 4, side // 8 : side - side // 8]


class Speech(nn.Module):
    CONVOLUTIONS = ((10, 5), (3, 2), (3, 2), (3, 2), (3, 2), (2, 2), (2, 2))  # kernels and strides
    FINE = 4
    """The convolution whose output, at 5 ms, still holds the detail that vocoders get wrong."""

    def __init__(self, config: SpeechEncoder) -> None:
        super().__init__()
        self.config, channels, width = config, config.channels, config.width
        self.convolutions = nn.ModuleList(
            nn.Conv1d(channels if i else 1, channels, kernel, stride, bias=False)
            for i, (kernel, stride) in enumerate(self.CONVOLUTIONS)
        )
        self.first_norm = nn.GroupNorm(channels, channels)
        self.project = nn.Sequential(nn.LayerNorm(channels), nn.Linear(channels, width))
        self.context = nn.Conv1d(width, width, 128, padding=64, groups=16)
        self.norm = nn.LayerNorm(width)
        self.outputs = 2 * (channels + width)

    def layers(self, audio: Tensor) -> tuple[Tensor, Tensor]:
        """From (batch, samples), the fine features and the transformer's input.

        Both are (batch, channels, steps).
        """
        x = audio.float() - audio.float().mean(1, keepdim=True)
        x = (x / level(x).clamp(min=1e-6))[:, None]
        for i, convolution in enumerate(self.convolutions):
            x = functional.gelu(convolution(x) if i else self.first_norm(convolution(x)))
            if i == self.FINE:
                fine = x
        x = self.project(x.mT).mT
        return fine, self.norm((x + functional.gelu(self.context(x)[..., :-1])).mT).mT

    def forward(self, audio: Tensor, frames: int) -> Tensor:
        """(frames, outputs): the level and the spread of each feature during each frame."""
        (fine,), (coarse,) = batched(self.layers, audio[None], rows=SOUNDS_A_BATCH)
        mean, square, *rest = (
            functional.adaptive_avg_pool1d(x, frames)
            for x in (fine, fine.square(), coarse, coarse.abs())
        )
        return torch.cat([mean, (square - mean.square()).clamp(min=0).sqrt(), *rest]).T

    def load_published(self) -> None:
        names = {
            r"^(wav2vec2|hubert)\.": "",
            r"^(encoder\.layers|lm_head|masked_spec_embed|quantizer|project_)": None,
            r"^feature_extractor\.conv_layers\.0\.layer_norm": "first_norm",
            r"^feature_extractor\.conv_layers\.(\d)\.conv": r"convolutions.\1",
            r"^feature_projection\.layer_norm": "project.0",
            r"^feature_projection\.projection": "project.1",
            r"^encoder\.pos_conv_embed\.conv": "context",
            r"parametrizations\.weight\.original0": "weight_g",
            r"parametrizations\.weight\.original1": "weight_v",
            r"^encoder\.layer_norm": "norm",
        }
        tensors = renamed(read_weights(self.config.weights), names)
        if "context.weight_v" in tensors:
            length, direction = tensors.pop("context.weight_g"), tensors.pop("context.weight_v")
            tensors["context.weight"] = (
                length * direction / direction.norm(dim=(0, 1), keepdim=True)
            )
        load_strictly(self, tensors, self.config.weights, "its transformer layers were left out")
