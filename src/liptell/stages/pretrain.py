"""Pretrains one family on the real videos of the training split."""

import numpy as np
import torch
from safetensors.torch import save_file

from liptell.clips.clip import compress
from liptell.clips.store import ClipStore
from liptell.core import layout
from liptell.core.files import write_json
from liptell.core.progress import console
from liptell.core.settings import Params
from liptell.family.contract import PretrainingPhase
from liptell.family.lookup import family_class
from liptell.metrics.ranking import auc
from liptell.stages.configuration import family_configs
from liptell.stages.examples import examples, genuine_reals
from liptell.stages.fitting import fitted
from liptell.training.validation import held_out_losses

MAX_TRIAL_VIDEOS = 500


def run(params: Params, family: str) -> None:
    config = family_configs(params)[family]
    weights, reports = (
        layout.PRETRAINED / f"{family}.safetensors",
        layout.REPORTS / family / "pretrain",
    )
    for folder in (weights.parent, reports / "pictures"):
        folder.mkdir(parents=True, exist_ok=True)
    if config.pretrain is None:
        save_file({}, weights)
        write_json(reports / "metrics.json", {})
        (reports / "curves.csv").write_text("step,val_loss\n")
        return

    store = ClipStore(layout.CLIPS)
    train, val = (examples(store, genuine_reals(split)) for split in ("train", "val"))
    torch.manual_seed(params.seed)
    phase: PretrainingPhase = family_class(family, "pretraining")(config)
    settings = config.model_dump(mode="json", include={"input", "backbone", "pretrain"}) | {
        "seed": params.seed
    }
    with (
        fitted(
            "pretrain", family, settings, phase, train, lambda: held_out_losses(phase, val)
        ) as figures,
        torch.no_grad(),
    ):
        save_file(phase.learned(), weights)
        figures["split_by"] = params.split.by
        for split in ("val", "test"):
            figures[split] = _trial_aucs(phase, store, split)
            console.print(
                f"{split}: " + ", ".join(f"{k} {v:.3f}" for k, v in figures[split].items())
            )
        torch.manual_seed(params.seed)
        picture = phase.illustrate([store[key] for key in val.thinned(3).keys])
        (reports / "pictures" / "reconstructions.png").write_bytes(compress(picture, None))


def _trial_aucs(phase: PretrainingPhase, store: ClipStore, split: str) -> dict[str, float]:
    rows = genuine_reals(split)
    rows = rows.iloc[np.random.default_rng(0).permutation(len(rows))[:MAX_TRIAL_VIDEOS]]
    trials = phase.trials([store[key] for key in rows["path"]], list(rows["speaker"]))
    return {f"{name}_auc": auc(high, low) for name, (high, low) in sorted(trials.items())}
