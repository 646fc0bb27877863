"""On validation data alone: picks the best family, calibrates it and sets its threshold."""

import shutil

import numpy as np
import pandas as pd

from liptell.bundle import WEIGHTS, Calibration, ModelCard, speaker_mark
from liptell.clips.store import ClipStore
from liptell.core import layout
from liptell.core.files import write_json
from liptell.core.progress import console, track
from liptell.core.settings import Params
from liptell.datasets.manifest import DEMO_SOURCE
from liptell.inference.network import examine, load_network
from liptell.metrics.calibration import false_alarm_cut, fit_platt
from liptell.metrics.ranking import auc
from liptell.stages.configuration import clip_spec, family_configs
from liptell.stages.examples import examples


def run(params: Params) -> None:
    val = examples(ClipStore(layout.CLIPS), "val", "real", "fake")
    is_fake = np.array(val.fake)
    configs, logits = family_configs(params), {}
    for family, config in configs.items():
        network = load_network(family, config, layout.FINETUNED / f"{family}.safetensors")
        evidence = (
            examine(network, val.clips[key]) for key in track(val.keys, "Scoring", len(val))
        )
        logits[family] = np.array([each and each.logit for each in evidence], float)
    aucs = {family: auc(scores[is_fake], scores[~is_fake]) for family, scores in logits.items()}
    winner = max(aucs, key=aucs.__getitem__)

    real, fake = logits[winner][~is_fake], logits[winner][is_fake]
    slope, intercept = fit_platt(real, fake, params.calibration.fake_share)
    cut = false_alarm_cut(real, fake, params.calibration.false_alarm_rate)
    calibration = Calibration(slope=slope, intercept=intercept, cut=cut, **dict(params.calibration))
    seen = pd.read_parquet(layout.SPLITS, filters=[("split", "!=", "test")])
    layout.MODEL.mkdir(exist_ok=True)
    shutil.copyfile(layout.FINETUNED / f"{winner}.safetensors", layout.MODEL / WEIGHTS)
    ModelCard(
        family=winner,
        config=configs[winner].model_dump(),
        clip_spec=clip_spec(params, configs[winner]),
        calibration=calibration,
        demo=bool((seen["source"] == DEMO_SOURCE).any()),
        seen_speakers=sorted(map(speaker_mark, seen["speaker"].unique())),
    ).write(layout.MODEL)

    promised = max(params.calibration.false_alarm_rate, 1 / (len(real) + 1))
    summary = {"val_auc": aucs, "threshold": calibration.threshold, "false_alarm_bound": promised}
    write_json(layout.REPORTS / "calibration.json", {"family": winner, **summary})
    console.print(
        f"{winner}: validation AUC {aucs[winner]:.3f}, threshold {calibration.threshold:.3f}"
    )
    if promised > params.calibration.false_alarm_rate:
        console.print(
            f"{len(real)} real validation videos can hold false alarms only to {promised:.0%}."
        )
