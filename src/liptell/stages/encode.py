"""Runs a family's frozen encoders, if it has any, over every clip once."""

import torch

from liptell.clips.shards import write_shards
from liptell.core import layout
from liptell.core.progress import track
from liptell.core.settings import Params
from liptell.family.contract import Network
from liptell.family.lookup import family_class
from liptell.nn.device import best_device
from liptell.stages.configuration import family_configs
from liptell.stages.examples import open_store


@torch.inference_mode()
def run(params: Params, family: str) -> None:
    network: Network = family_class(family, "model")(family_configs(params)[family])
    store = open_store()
    keys = list(store) if network.load_frozen() else []
    network.to(best_device()).eval()
    features = (
        (key, dict(network.encode(store[key]))) for key in track(keys, "Encoding", len(keys))
    )
    write_shards(layout.FEATURES / family, store.spec, features)
