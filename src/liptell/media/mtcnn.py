"""The networks of the MTCNN face detector (Zhang et al., 2016), with facenet-pytorch's weights.

That package's own classes cannot load those weights under current torch, and importing them
costs as long again as importing torch.
"""

import hashlib
import io
from importlib.metadata import distribution
from pathlib import Path

import torch
from torch import Tensor, nn

from liptell.core.errors import LiptellError

SHA256 = {
    "pnet": "a2a71925e0b9996a42f63e47efc1ca19043e69558b5c523b978d611dfae49c8f",
    "rnet": "bbb937de72efc9ef83b186c49f5f558467a1d7e3453a8ece0d71a886633f6a86",
    "onet": "165bfbe42940416ccfb977545cf0e976d5bf321f67083ae2aaaa5c764280118d",
}
# After each convolution: the size of its max-pool, if it has one.
POOLS = {"pnet": (2, 0, 0), "rnet": (3, 3, 0), "onet": (3, 3, 2, 0)}


class Stage(nn.Module):
    """`pnet` scans an image in 12-pixel cells; `rnet` and `onet` judge 24- and 48-pixel crops."""

    def __init__(self, name: str) -> None:
        super().__init__()
        weights = checked_weights(name)

        def layer(module: nn.Module, key: str) -> nn.Module:
            module.load_state_dict({k: weights[f"{key}.{k}"] for k in module.state_dict()})
            return module

        def conv(key: str) -> nn.Module:
            outputs, inputs, size, _ = weights[f"{key}.weight"].shape
            return layer(nn.Conv2d(inputs, outputs, size), key)

        def dense(key: str) -> nn.Module:
            outputs, inputs = weights[f"{key}.weight"].shape
            return layer(nn.Linear(inputs, outputs), key)

        def prelu(key: str) -> nn.Module:
            return layer(nn.PReLU(len(weights[f"{key}.weight"])), key)

        self.body = nn.Sequential()
        for number, pool in enumerate(POOLS[name], 1):
            self.body.extend([conv(f"conv{number}"), prelu(f"prelu{number}")])
            if pool:
                self.body.append(nn.MaxPool2d(pool, 2, ceil_mode=True))
        last = len(POOLS[name]) + 1
        if name == "pnet":
            self.neck = None
            self.heads = nn.ModuleList(conv(f"conv{last}_{i}") for i in (1, 2))
        else:
            self.neck = nn.Sequential(nn.Flatten(), dense(f"dense{last}"), prelu(f"prelu{last}"))
            heads = (1, 2, 3) if name == "onet" else (1, 2)
            self.heads = nn.ModuleList(dense(f"dense{last + 1}_{i}") for i in heads)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """From (batch, 3, height, width) RGB in 0..255, two results for each crop or cell.

        One is the probability of a face. The other, in shares of the box, is how far to move its
        four edges; `onet` adds the x, then the y, of the eyes, the nose and the mouth's corners.
        """
        x = self.body(((images - 127.5) / 128).contiguous(memory_format=torch.channels_last))
        if self.neck:
            x = self.neck(x.transpose(1, 3))
        face, *places = (head(x) for head in self.heads)
        return face.softmax(1)[:, 1], torch.cat(places, dim=1).movedim(1, -1)


def checked_weights(name: str) -> dict[str, Tensor]:
    path = distribution("facenet-pytorch").locate_file(f"facenet_pytorch/data/{name}.pt")
    content = Path(str(path)).read_bytes()
    # torch's restricted loader no longer reads this old format, so only the known bytes are let in.
    if hashlib.sha256(content).hexdigest() != SHA256[name]:
        raise LiptellError(f"{path} is not the expected file; reinstall facenet-pytorch==2.5.3")
    weights: dict[str, Tensor] = torch.load(io.BytesIO(content), "cpu", weights_only=False)
    return weights
