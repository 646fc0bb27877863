"""Stage 1's masks, decoders and critics."""

import torch
from torch import Tensor, nn
from torch.nn.utils.parametrizations import spectral_norm

from liptell.detectors.avff.backbone import CrossModal
from liptell.detectors.avff.config import SLICES, Pretrain
from liptell.nn import ranks
from liptell.nn.transformer import Transformer, mlp


def draw_masks(batch: int, complementary: bool, device: torch.device) -> tuple[Tensor, Tensor]:
    """Each sample's own (batch, slices) masks for audio and video: true on half the slices."""
    lots = ranks.own(torch.rand(2, ranks.whole(batch), SLICES, device=device), 1)
    audio, video = lots.argsort(-1) < SLICES // 2
    return audio, ~audio if complementary else video


def masked(tokens: Tensor, mask: Tensor) -> Tensor:
    """The masked half of (batch, slices, ...), in order."""
    slices = mask.argsort(dim=1, descending=True, stable=True)[:, : SLICES // 2]
    return tokens[torch.arange(len(tokens), device=tokens.device)[:, None], slices]


class Decoder(nn.Module):
    """Rebuilds one stream's masked patches from its visible slices and from the other stream."""

    def __init__(self, width: int, grid: tuple[int, ...], patch: int, config: Pretrain) -> None:
        super().__init__()
        self.cross_modal = config.fill == "cross_modal"
        self.mask_token = nn.Parameter(0.02 * torch.randn(width))
        size = config.decoder
        self.transformer = Transformer(width, grid, size.width, size.depth, size.heads)
        self.to_patches = nn.Linear(size.width, patch)

    def forward(
        self, own: Tensor, mask: Tensor, other: Tensor, other_mask: Tensor, predict: CrossModal
    ) -> Tensor:
        """From both streams' features, (batch, masked slices, tokens in a slice, patch)."""
        filling = self.mask_token.expand(len(own), SLICES // 2, *own.shape[2:])
        if self.cross_modal:
            # Random masks can hide a slice in both streams; then only the mask token is left.
            hidden_too = masked(other_mask, mask)[..., None, None]
            filling = torch.where(hidden_too, filling, predict(masked(other, mask)))
        fused = own.masked_scatter(mask[..., None, None], filling.to(own.dtype))
        decoded = self.transformer(fused.flatten(1, 2)).unflatten(1, (SLICES, -1))
        patches: Tensor = self.to_patches(masked(decoded, mask))
        return patches


class Critic(nn.Module):
    """A Wasserstein critic of single patches.

    The paper names no Lipschitz constraint. Spectral norm gives one with no second backward pass.
    """

    def __init__(self, patch: int, width: int) -> None:
        super().__init__()
        self.scale: float = patch**-0.5  # distances a value, as in the reconstruction loss
        self.mlp = mlp(patch, width, width, 1)
        for layer in self.mlp:
            if isinstance(layer, nn.Linear):
                spectral_norm(layer)

    def forward(self, rebuilt: Tensor, original: Tensor, generator_weight: float) -> Tensor:
        """The critic's loss, D(rebuilt) - D(original).

        The generator's loss is -D(rebuilt), so its gradient is this one's, reversed and weighted
        on the way back into `rebuilt`. One pass then trains both players.
        """
        rebuilt = rebuilt.view_as(rebuilt)
        if rebuilt.requires_grad:
            rebuilt.register_hook(lambda gradient: -generator_weight * gradient)
        with nn.utils.parametrize.cached():
            gap: Tensor = self.mlp(rebuilt).float().mean() - self.mlp(original).float().mean()
        return gap * self.scale
