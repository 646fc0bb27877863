"""Trains one family on the labelled videos of the training split."""

import torch
from safetensors.torch import load_file, save_file

from liptell.clips.shards import INDEX
from liptell.core import layout
from liptell.core.settings import Params
from liptell.family.contract import FinetuningPhase
from liptell.family.lookup import family_class
from liptell.forge.augment import Forger
from liptell.stages.configuration import family_configs
from liptell.stages.examples import examples, open_store, usable_rows
from liptell.stages.fitting import fitted
from liptell.training.validation import held_out_ranking


def run(params: Params, family: str) -> None:
    config, store = family_configs(params)[family], open_store(family)
    train, val = (examples(store, usable_rows(split, "real", "fake")) for split in ("train", "val"))
    train = train.augmented(
        Forger(params.forge.methods, params.media.jpeg_quality), config.finetune.forged_share
    )
    pretrained = layout.PRETRAINED / f"{family}.safetensors"
    torch.manual_seed(params.seed)
    phase: FinetuningPhase = family_class(family, "finetuning")(config, load_file(pretrained))

    def validate() -> dict[str, float]:
        phase.adapt(lambda: held_out_ranking(phase.network, val)["objective"])
        return held_out_ranking(phase.network, val)

    settings = config.model_dump(mode="json") | {"seed": params.seed, "forge": params.forge.methods}
    inputs = (
        pretrained,
        layout.FORGED_TABLE,
        layout.FORGED_CLIPS / INDEX,
        layout.FEATURES / family / INDEX,
    )
    with fitted("finetune", family, settings, phase, train, validate, *inputs):
        layout.FINETUNED.mkdir(exist_ok=True)
        save_file(phase.network.state_dict(), layout.FINETUNED / f"{family}.safetensors")
