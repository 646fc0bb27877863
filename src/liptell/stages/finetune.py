"""Trains one family on the labelled videos of the training split."""

import torch
from safetensors.torch import load_file, save_file

from liptell.clips.store import ClipStore
from liptell.core import layout
from liptell.core.settings import Params
from liptell.family.contract import FinetuningPhase
from liptell.family.lookup import family_class
from liptell.stages.configuration import family_configs
from liptell.stages.examples import examples
from liptell.stages.fitting import fitted
from liptell.training.validation import held_out_ranking


def run(params: Params, family: str) -> None:
    config = family_configs(params)[family]
    store = ClipStore(layout.CLIPS)
    train, val = (examples(store, split, "real", "fake") for split in ("train", "val"))
    pretrained = layout.PRETRAINED / f"{family}.safetensors"
    torch.manual_seed(params.seed)
    phase: FinetuningPhase = family_class(family, "finetuning")(config, load_file(pretrained))

    def validate() -> dict[str, float]:
        return held_out_ranking(phase.network, val)

    settings = config.model_dump() | {"seed": params.seed}
    with fitted("finetune", family, settings, phase, train, validate, pretrained):
        layout.FINETUNED.mkdir(exist_ok=True)
        save_file(phase.network.state_dict(), layout.FINETUNED / f"{family}.safetensors")
