"""Loading a trained network, and running it for a score."""

import math
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from liptell.clips.clip import Clip
from liptell.core.errors import LiptellError
from liptell.family.config import FamilyConfig
from liptell.family.contract import Evidence, Network
from liptell.family.lookup import family_class
from liptell.nn.device import best_device


def load_network(family: str, config: FamilyConfig, weights: Path) -> Network:
    network: Network = family_class(family, "model")(config)
    try:
        network.load_state_dict(load_file(weights))
    except (OSError, SafetensorError, RuntimeError) as error:
        raise LiptellError(f"{weights} does not hold this model's weights: {error}") from None
    return network.to(best_device()).eval()


@torch.inference_mode()
def examine(network: Network, clip: Clip) -> Evidence | None:
    evidence = network.examine(clip)
    if evidence and not math.isfinite(evidence.logit):  # it would compare as below any threshold
        raise LiptellError("The model gave a score that is not a number; its weights are damaged.")
    return evidence
