"""Runs a family's frozen encoders, if it has any, over every clip once."""

from collections.abc import Iterator

import torch

from liptell.clips.shards import Arrays
from liptell.clips.update import stamp, update_shards
from liptell.core import layout
from liptell.core.files import digest
from liptell.core.progress import track
from liptell.core.settings import Params
from liptell.family.contract import Network
from liptell.family.lookup import family_class
from liptell.inference.runtime import accelerate
from liptell.nn.device import best_device
from liptell.stages.configuration import family_configs
from liptell.stages.examples import open_store


@torch.inference_mode()
def run(params: Params, family: str) -> None:
    config = family_configs(params)[family]
    network: Network = family_class(family, "model")(config)
    store = open_store()

    def encode(keys: list[str]) -> Iterator[Arrays]:
        accelerate(network.to(best_device()).eval(), "fp32")
        for key in track(keys, "Encoding", len(keys)):
            clip = store[key]  # which lacks the view if it is only for other families' pretraining
            yield dict(network.encode(clip)) if config.input.view in clip.frames else {}

    recipe = stamp(digest(layout.PLAN / f"encode-{family}.json"), config.input, config.backbone)
    clips = store.digests if network.load_frozen() else {}
    stamps = {key: stamp(recipe, content) for key, content in clips.items()}
    update_shards(layout.FEATURES / family, store.spec, stamps, encode)
