"""Published vision transformers, under the names that `Transformer` uses.

Hugging Face's, timm's, VideoMAE's and MARLIN's layouts hold the same network under other names.
"""

import torch
from torch import Tensor
from torch.nn import functional

from liptell.core.errors import LiptellError
from liptell.nn.weights import Tensors, renamed

IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)

NAMES = {
    r"^(module|model)\.": "",
    r"^(decoder|discriminator|classifier|head)|mask_token": None,
    r"^(encoder_to_decoder|enc_dec_proj)": None,
    r"^(videomae|audio_spectrogram_transformer|dinov2)\.": "",
    r"^encoder\.": "",
    r"^(embeddings\.patch_embeddings|patch_embedding|patch_embed)\.proj(ection)?\.": "embed.",
    r"^(embeddings\.position_embeddings|pos_embed|pos_embedding\.emb)$": "positions",
    r"^embeddings\.": "",
    r"^(layernorm|fc_norm)\.": "norm.",
    r"^layer\.": "blocks.",
    r"\.(layernorm_before|norm1)\.": ".attention_norm.",
    r"\.(layernorm_after|norm2)\.": ".mlp_norm.",
    r"\.(attention\.output\.dense|attn\.proj)\.": ".attention_out.",
    r"\.(attention\.attention|attn)\.": ".",
    r"\.(intermediate\.dense|mlp\.fc1|mlp\.layers\.0\.linear)\.": ".mlp.0.",
    r"\.(output\.dense|mlp\.fc2|mlp\.layers\.1\.linear)\.": ".mlp.2.",
    r"\.q_bias$": ".query.bias",
    r"\.v_bias$": ".value.bias",
}


def in_our_layout(published: Tensors) -> Tensors:
    """Rename, join each block's query, key and value, and fold in its layer scales."""
    tensors = {name: tensor.float() for name, tensor in renamed(published, NAMES).items()}
    if "embed.weight" not in tensors:
        raise LiptellError("These weights have no patch embedding, so they are in no known layout.")
    for block in {name.rsplit(".", 2)[0] for name in tensors if name.endswith(".mlp_norm.weight")}:
        if f"{block}.query.bias" in tensors:  # a key's bias changes no attention weight
            tensors.setdefault(
                f"{block}.key.bias", torch.zeros_like(tensors[f"{block}.query.bias"])
            )
        for kind in ("weight", "bias"):
            parts = [f"{block}.{part}.{kind}" for part in ("query", "key", "value")]
            if all(part in tensors for part in parts):
                tensors[f"{block}.qkv.{kind}"] = torch.cat([tensors.pop(part) for part in parts])
        for number, layer in ((1, "attention_out"), (2, "mlp.2")):
            if (scale := tensors.pop(f"{block}.layer_scale{number}.lambda1", None)) is not None:
                tensors[f"{block}.{layer}.weight"] = (
                    scale[:, None] * tensors[f"{block}.{layer}.weight"]
                )
                tensors[f"{block}.{layer}.bias"] = scale * tensors[f"{block}.{layer}.bias"]
    return tensors


def resized(positions: Tensor, grid: tuple[int, int]) -> Tensor:
    """A (rows, columns, width) table of positions on another grid, as (1, cells, width)."""
    table = positions.permute(2, 0, 1)[None]
    return functional.interpolate(table, grid, mode="bicubic").flatten(2).mT.contiguous()
