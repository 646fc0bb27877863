"""Pretrains one family on the real videos of the training split."""

from safetensors.numpy import save

from liptell.core import layout
from liptell.core.files import write_bytes, write_json
from liptell.core.settings import Params
from liptell.stages.configuration import family_configs


def run(params: Params, family: str) -> None:
    weights = layout.PRETRAINED / f"{family}.safetensors"
    reports = layout.REPORTS / family / "pretrain"
    (pictures := reports / "pictures").mkdir(parents=True, exist_ok=True)
    if family_configs(params)[family].pretrain:
        from liptell.stages.pretraining import pretrain  # torch and MLflow take seconds

        pretrain(params, family, weights, pictures)
    else:
        write_bytes(weights, save({}))
        write_json(reports / "metrics.json", {})
        (reports / "curves.csv").write_text("step,val_loss\n")
