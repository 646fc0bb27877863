"""Always runs first: checks params.yaml, and writes down each stage's code for it to depend on."""

from importlib.metadata import version

from liptell.core import layout
from liptell.core.files import digest, write_json
from liptell.core.settings import Params
from liptell.family.lookup import PACKAGE, Part
from liptell.stages.configuration import clip_spec, family_configs
from liptell.stages.fingerprint import PACKAGE_FOLDER, code_hashes

MEDIA_LIBRARIES = ("av", "facenet-pytorch", "opencv-python-headless")


def run(params: Params) -> None:
    families = list(family_configs(params))

    def code(stage: str, families: list[str], *parts: Part) -> dict[str, object]:
        """Families are imported by name, so their modules have to be added by hand."""
        theirs = (f"{PACKAGE}.{family}.{part}" for family in families for part in parts)
        return {"code": code_hashes(f"liptell.stages.{stage}", *theirs)}

    plans = {
        stage: code(stage, []) for stage in ("generate", "manifest", "validate", "split", "gate")
    }
    plans["preprocess"] = code("preprocess", []) | {
        "clips": clip_spec(params, *family_configs(params).values()).model_dump(),
        "libraries": {name: version(name) for name in MEDIA_LIBRARIES},
    }
    for family in families:
        plans[f"pretrain-{family}"] = code("pretrain", [family], "config", "pretraining")
        plans[f"finetune-{family}"] = code("finetune", [family], "config", "finetuning")
    for stage in ("calibrate", "evaluate"):
        plans[stage] = code(stage, families, "config", "model")
    plans["evaluate"]["template"] = digest(PACKAGE_FOLDER / "evaluation" / "report.html")
    for name, plan in plans.items():
        write_json(layout.PLAN / f"{name}.json", plan)
