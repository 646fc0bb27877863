"""On validation data alone: picks a family or a fusion, calibrates it and sets its threshold."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from safetensors.torch import load_file, save_file
from torch import Tensor

from liptell.bundle import WEIGHTS, Calibration, Member, ModelCard, speaker_mark
from liptell.core import layout
from liptell.core.files import write_json
from liptell.core.progress import console, track
from liptell.core.settings import CalibrationSettings, Params
from liptell.datasets.manifest import DEMO_SOURCE
from liptell.datasets.splits import LEARNED
from liptell.family.evidence import Evidence
from liptell.family.own import keep
from liptell.inference.ensemble import build_network, examine
from liptell.inference.runtime import accelerate
from liptell.metrics.calibration import false_alarm_cut, fit_platt
from liptell.metrics.selection import FUSION, Choice, choose
from liptell.stages.configuration import clip_spec, family_configs
from liptell.stages.examples import open_store, usable_rows
from liptell.stages.precision import lowest_precision

Logits = NDArray[np.float64]


def run(params: Params) -> None:
    configs, val = family_configs(params), usable_rows("val", "real", "fake")
    logits = {family: family_logits(params, family, val["path"]) for family in configs}
    choice = choose_winner(params, logits, val)
    fused = sum(share * logits[family] for family, share in choice.shares.items())
    calibration = calibrate(np.asarray(fused), val, params.calibration)

    seen = pd.read_parquet(layout.SPLITS, filters=[("split", "in", [*LEARNED, "val"])])
    card = ModelCard(
        members=[
            Member(
                family=family,
                code=keep(family),
                config=configs[family].model_dump(mode="json"),
                share=share,
                typical_real=float(np.median(logits[family][val["label"] == "real"])),
            )
            for family, share in choice.shares.items()
        ],
        clip_spec=clip_spec(params, *(configs[family] for family in choice.shares)),
        calibration=calibration,
        demo=bool((seen["source"] == DEMO_SOURCE).any()),
        seen_speakers=sorted(map(speaker_mark, seen["speaker"].unique())),
    )
    weights = {f"{f}.{name}": tensor for f in choice.shares for name, tensor in _weights(f).items()}
    precision = lowest_precision(
        card, weights, dict(zip(val["path"], np.asarray(fused), strict=True))
    )
    layout.MODEL.mkdir(exist_ok=True)
    card.model_copy(update={"precision": precision}).write(layout.MODEL)
    save_file(weights, layout.MODEL / WEIGHTS)

    reals = int((val["label"] == "real").sum())
    bound = max(params.calibration.false_alarm_rate, 1 / (reals + 1))
    summary = {
        "val_auc": choice.aucs,
        "winner_val_auc": choice.aucs[card.family if len(card.members) == 1 else FUSION],
        "threshold": calibration.threshold,
        "false_alarm_bound": bound,
    }
    write_json(layout.CALIBRATION, {"winner": card.family, "precision": precision, **summary})
    console.print(
        "Validation AUC: " + ", ".join(f"{name} {x:.3f}" for name, x in choice.aucs.items())
    )
    console.print(f"The winner is {card.family}, with a threshold of {calibration.threshold:.3f}.")
    if bound > params.calibration.false_alarm_rate:
        console.print(f"{reals} real validation videos can hold false alarms only to {bound:.0%}.")


def family_logits(params: Params, family: str, paths: pd.Series[str]) -> Logits:
    return np.array([each and each.logit for each in family_evidence(params, family, paths)], float)


def family_evidence(
    params: Params, family: str, paths: pd.Series[str]
) -> Iterator[Evidence | None]:
    """What the fine-tuned family makes of these usable videos."""
    network = build_network(family, family_configs(params)[family], _weights(family))
    accelerate(network, "fp32")
    store = open_store(family)
    return (examine(network, store[path]) for path in track(paths, "Scoring", len(paths)))


def choose_winner(params: Params, logits: dict[str, Logits], val: pd.DataFrame) -> Choice:
    groups = val["speaker" if params.split.by == "speaker" else "path"].to_numpy(str)
    return choose(logits, (val["label"] == "fake").to_numpy(), groups)


def calibrate(logits: Logits, val: pd.DataFrame, settings: CalibrationSettings) -> Calibration:
    real, fake = (logits[val["label"] == label] for label in ("real", "fake"))
    slope, intercept = fit_platt(real, fake, settings.fake_share)
    cut = false_alarm_cut(real, fake, settings.false_alarm_rate)
    return Calibration(slope=slope, intercept=intercept, cut=cut, **dict(settings))


def _weights(family: str) -> dict[str, Tensor]:
    return load_file(layout.FINETUNED / f"{family}.safetensors")
