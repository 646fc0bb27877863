"""Published weights: where they are, and loading them with nothing left over or left out."""

import re
from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from liptell.core.errors import LiptellError
from liptell.core.progress import console
from liptell.core.settings import Weights

Tensors = dict[str, Tensor]

NESTS = "model_state", "state_dict", "model", "module"
"""The keys under which training scripts keep the weights."""


def read_weights(source: Weights) -> Tensors:
    """The tensors of a safetensors file, or of a torch checkpoint that holds nothing but data."""
    file = source.local_file or _download(source)
    try:
        if file.suffix == ".safetensors":
            return load_file(file)
        content = torch.load(file, "cpu", weights_only=True)
    except Exception as error:  # unpickling what is no checkpoint can raise nearly anything
        raise LiptellError(
            f"{file} cannot be read as weights. A checkpoint that holds Python objects, or is in "
            f"torch's old format, must first be saved as safetensors. The cause: {error}"
        ) from None
    if isinstance(content, dict):
        content = next((content[key] for key in NESTS if key in content), content)
    if not isinstance(content, dict) or not all(map(torch.is_tensor, content.values())):
        raise LiptellError(
            f"{file} holds no tensors by name, either alone or under one of {', '.join(NESTS)}."
        )
    return content


def renamed(tensors: Tensors, rules: Mapping[str, str | None]) -> Tensors:
    """Apply each regular expression in turn to each name. A rule to None drops what it matches."""
    for pattern, new in rules.items():
        if new is None:
            tensors = {name: x for name, x in tensors.items() if not re.search(pattern, name)}
        else:
            tensors = {re.sub(pattern, new, name): x for name, x in tensors.items()}
    return tensors


def load_strictly(module: nn.Module, tensors: Tensors, source: Weights, *changes: str) -> None:
    """Fill all of `module` from all of `tensors`, and say so, with any `changes` made to fit."""
    ours = module.state_dict()
    faults = [f"{name} is missing" for name in ours if name not in tensors]
    faults += [f"{name} is not expected" for name in tensors if name not in ours]
    faults += [
        f"{name} is {tuple(tensors[name].shape)}, not {tuple(ours[name].shape)}"
        for name in ours
        if name in tensors and tensors[name].shape != ours[name].shape
    ]
    if faults:
        more = f"; and {len(faults) - 5} more" if len(faults) > 5 else ""
        raise LiptellError(
            f"{source} does not fit the configured network: {'; '.join(faults[:5])}{more}."
        )
    module.load_state_dict(tensors)
    millions = sum(tensor.numel() for tensor in tensors.values()) / 1e6
    console.print(
        "; ".join([f"Loaded {len(tensors)} tensors ({millions:.1f} M) from {source}", *changes])
        + "."
    )


def _download(source: Weights) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    assert source.repo
    cached = try_to_load_from_cache(source.repo, source.file, revision=source.revision)
    if isinstance(cached, str):
        return Path(cached)
    console.print(f"Downloading {source} from the Hugging Face hub.")
    try:
        return Path(hf_hub_download(source.repo, source.file, revision=source.revision))
    except (OSError, ValueError) as error:
        raise LiptellError(
            f"{source} could not be downloaded. To work offline, put it in a folder and give its "
            f"`path` in params.yaml. The cause: {error}"
        ) from None
