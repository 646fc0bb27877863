"""Trains one family on the labelled videos of the training split."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from safetensors.torch import load_file, save

from liptell.clips.shards import INDEX
from liptell.core import layout
from liptell.core.files import write_bytes
from liptell.core.settings import Params
from liptell.datasets.labels import independent_groups
from liptell.datasets.manifest import FORGE_SOURCE
from liptell.family.config import FinetuneSchedule
from liptell.family.contract import FinetuningPhase
from liptell.family.lookup import family_class
from liptell.forge.augment import Forger
from liptell.metrics.shortcuts import FOLDS, as_numbers, guess_out_of_fold, surprise
from liptell.stages.configuration import family_configs
from liptell.stages.examples import open_store, usable_rows, with_facts
from liptell.stages.fitting import examples, fitted
from liptell.training.job import Job
from liptell.training.validation import adapted_ranking

MIN_SURPRISE = 0.05
"""Where facts give nearly every label away, this keeps a few videos from taking all the weight."""


def run(params: Params, family: str) -> None:
    config, store = family_configs(params)[family], open_store(family)
    rows, val = (
        usable_rows("train", "real", "fake"),
        examples(store, usable_rows("val", "real", "fake")),
    )
    train = replace(
        examples(store, rows),
        weights=_weights(rows, config.finetune),
        augmenter=Forger(config.input.view, params.forge.methods, params.media.jpeg_quality),
        augmented_share=config.finetune.forged_share,
    )
    pretrained = layout.PRETRAINED / f"{family}.safetensors"
    build = partial(family_class(family, "finetuning"), config, load_file(pretrained))
    job = Job[FinetuningPhase](build, train, partial(adapted_ranking, examples=val), params.seed)
    settings = config.model_dump(mode="json") | {"seed": params.seed, "forge": params.forge.methods}
    inputs = (
        pretrained,
        layout.FACTS,
        layout.FORGED_TABLE,
        layout.FORGED_CLIPS / INDEX,
        layout.FEATURES / family / INDEX,
    )
    weights = layout.FINETUNED / f"{family}.safetensors"
    with fitted("finetune", family, settings, job, params.torchrun, weights, *inputs) as (phase, _):
        write_bytes(weights, save(phase.network.state_dict()))


def _weights(rows: pd.DataFrame, schedule: FinetuneSchedule) -> NDArray[np.float64]:
    """Favours the videos whose file facts suggest the wrong label. Each class keeps its total."""
    own, facts = with_facts(rows)
    own, facts = (each[own["source"] != FORGE_SOURCE] for each in (own, facts))
    fake = (own["label"] == "fake").to_numpy()
    weights = pd.Series(
        np.where(rows["source"] == FORGE_SOURCE, schedule.forged_weight, 1.0), rows.index
    )
    if (share := schedule.against_shortcuts) and len(own):
        guesses = guess_out_of_fold(
            as_numbers(facts).to_numpy(), fake, independent_groups(own, FOLDS)
        )
        odd = pd.Series(surprise(guesses, fake) + MIN_SURPRISE, own.index)
        weights[own.index] = 1 - share + share * odd / odd.groupby(fake).transform("mean")
    return np.asarray(weights)
