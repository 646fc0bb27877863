"""Pretrains one family on the real videos of the training split."""

import numpy as np
from safetensors.numpy import save

from liptell.clips.clip import compress
from liptell.core import layout
from liptell.core.files import write_bytes, write_json
from liptell.core.settings import Params
from liptell.stages.configuration import family_configs


def run(params: Params, family: str) -> None:
    weights = layout.PRETRAINED / f"{family}.safetensors"
    reports = layout.REPORTS / family / "pretrain"
    picture = reports / "pictures" / "reconstructions.png"
    if family_configs(params)[family].pretrain:
        from liptell.stages.pretraining import pretrain  # torch and MLflow take seconds

        pretrain(params, family, weights, picture)
    else:  # DVC expects each output all the same
        write_bytes(weights, save({}))
        write_json(reports / "metrics.json", {})
        write_bytes(reports / "curves.csv", b"step,val_loss\n")
        write_bytes(picture, compress(np.full((1, 1, 3), 255, np.uint8), None))
