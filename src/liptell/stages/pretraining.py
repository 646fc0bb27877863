"""The `pretrain` stage's work, for a family that has any."""

from functools import partial
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save

from liptell.clips.clip import compress
from liptell.clips.store import ClipStore
from liptell.core import layout
from liptell.core.files import write_bytes
from liptell.core.progress import console
from liptell.core.settings import Params
from liptell.family.contract import PretrainingPhase
from liptell.family.lookup import family_class
from liptell.metrics.ranking import auc
from liptell.stages.configuration import family_configs
from liptell.stages.examples import genuine_reals
from liptell.stages.fitting import examples, fitted
from liptell.training.job import Job
from liptell.training.validation import held_out_losses

MAX_TRIAL_VIDEOS = 500


def pretrain(params: Params, family: str, weights: Path, picture: Path) -> None:
    config, store = family_configs(params)[family], ClipStore(layout.CLIPS)
    train, val = (examples(store, genuine_reals(split)) for split in ("train", "val"))
    build = partial(family_class(family, "pretraining"), config)
    job = Job[PretrainingPhase](build, train, partial(held_out_losses, examples=val), params.seed)
    settings = config.model_dump(mode="json", include={"input", "backbone", "pretrain"}) | {
        "seed": params.seed
    }
    with (
        fitted("pretrain", family, settings, job, params.torchrun, weights) as (phase, figures),
        torch.no_grad(),
    ):
        write_bytes(weights, save(phase.learned()))
        figures["split_by"] = params.split.by
        for split in ("val", "test"):
            figures[split] = _trial_aucs(phase, store, split)
            console.print(
                f"{split}: " + ", ".join(f"{k} {v:.3f}" for k, v in figures[split].items())
            )
        torch.manual_seed(params.seed)
        pixels = phase.illustrate([store[key] for key in val.thinned(3).keys])
        write_bytes(picture, compress(pixels, None))


def _trial_aucs(phase: PretrainingPhase, store: ClipStore, split: str) -> dict[str, float]:
    rows = genuine_reals(split)
    rows = rows.iloc[np.random.default_rng(0).permutation(len(rows))[:MAX_TRIAL_VIDEOS]]
    trials = phase.trials([store[key] for key in rows["path"]], list(rows["speaker"]))
    return {f"{name}_auc": auc(high, low) for name, (high, low) in sorted(trials.items())}
