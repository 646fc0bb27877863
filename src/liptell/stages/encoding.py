"""The `encode` stage's work, when there is any."""

from collections.abc import Iterator

import torch

from liptell.clips.shards import Arrays
from liptell.clips.store import ClipStore
from liptell.core.progress import track
from liptell.family.config import FamilyConfig
from liptell.family.contract import Network
from liptell.family.lookup import family_class
from liptell.inference.runtime import accelerate
from liptell.nn.device import best_device


@torch.inference_mode()
def encoded(
    family: str, config: FamilyConfig, store: ClipStore, keys: list[str]
) -> Iterator[Arrays]:
    network: Network = family_class(family, "model")(config)
    frozen = network.load_frozen()
    accelerate(network.to(best_device()).eval(), "fp32")
    for key in track(keys, "Encoding", len(keys)):
        clip = store[key]  # which lacks the view if it is only for other families' pretraining
        yield dict(network.encode(clip)) if frozen and config.input.view in clip.frames else {}
