"""Pretrains one family on the real videos of the training split."""

from safetensors.numpy import save

from liptell.core import layout
from liptell.core.files import write_bytes, write_json
from liptell.core.settings import Params
from liptell.stages.configuration import family_configs


def run(params: Params, family: str) -> None:
    weights = layout.PRETRAINED / f"{family}.safetensors"
    reports = layout.REPORTS / family / "pretrain"
    pictures = reports / "pictures"
    if family_configs(params)[family].pretrain:
        from liptell.stages.pretraining import pretrain  # torch and MLflow take seconds

        pretrain(params, family, weights, pictures / "reconstructions.png")
    else:  # DVC expects each output all the same
        write_bytes(weights, save({}))
        write_json(reports / "metrics.json", {})
        write_bytes(reports / "curves.csv", b"step,val_loss\n")
        (pictures / "none").mkdir(parents=True, exist_ok=True)  # it warns of an empty folder
