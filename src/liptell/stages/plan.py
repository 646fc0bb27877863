"""Always runs first: checks params.yaml, and writes down each stage's code for it to depend on."""

from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path

from liptell.core import layout
from liptell.core.errors import LiptellError
from liptell.core.files import digest, write_json
from liptell.core.schema import Record
from liptell.core.settings import Params, Weights
from liptell.family.config import FamilyConfig
from liptell.family.lookup import Part
from liptell.family.own import PACKAGE, code_digest
from liptell.media.cluster import MEDIA_LIBRARIES
from liptell.stages.configuration import clip_spec, family_configs, pretraining_spec
from liptell.stages.fingerprint import PACKAGE_FOLDER, code_hashes

FAMILY_STAGES: dict[str, Part] = {
    "encode": "model",
    "pretrain": "pretraining",
    "finetune": "finetuning",
}


def run(params: Params) -> None:
    configs = family_configs(params)
    _check_batch_sizes(configs, params.torchrun.ranks)

    def code(stage: str, families: list[str], *parts: Part) -> dict[str, object]:
        """Families are imported by name, so their modules have to be added by hand."""
        theirs = (f"{PACKAGE}.{family}.{part}" for family in families for part in parts)
        return {"code": code_hashes(f"liptell.stages.{stage}", *theirs)}

    plans = {
        stage: code(stage, [])
        for stage in (
            "generate",
            "manifest",
            "validate",
            "split",
            "screen",
            "audit",
            "gate",
            "report",
        )
    }
    for stage in ("preprocess", "forge"):
        plans[stage] = code(stage, []) | {
            "clips": clip_spec(params, *configs.values()).model_dump(),
            "libraries": {name: version(name) for name in MEDIA_LIBRARIES},
        }
    plans["preprocess"]["pretraining"] = pretraining_spec(params).model_dump()
    for family, config in configs.items():
        published = {"weights": [digest(file) for file in _weight_files(config)]}
        for stage, part in FAMILY_STAGES.items():
            plans[f"{stage}-{family}"] = code(stage, [family], "config", part) | published
    for stage in ("calibrate", "evaluate", "reference"):
        plans[stage] = code(stage, list(configs), "config", "model")
    plans["calibrate"]["own"] = list(map(code_digest, configs))  # which goes into the model
    plans["trial"] = code("trial", list(configs), "config", *FAMILY_STAGES.values())
    templates = PACKAGE_FOLDER / "evaluation" / "templates"
    plans["report"]["templates"] = digest(*sorted(templates.iterdir()))
    for name, plan in plans.items():
        write_json(layout.PLAN / f"{name}.json", plan)


def _check_batch_sizes(configs: dict[str, FamilyConfig], ranks: int) -> None:
    for family, config in configs.items():
        for phase, schedule in (("pretrain", config.pretrain), ("finetune", config.finetune)):
            if schedule and schedule.batch_size % ranks:
                raise LiptellError(
                    f"families.{family}.{phase}.batch_size is {schedule.batch_size}, which cannot "
                    f"be shared evenly among the {ranks} processes that `torchrun` asks for."
                )


def _weight_files(section: Record) -> Iterator[Path]:
    """The local files of published weights that a configuration names."""
    if isinstance(section, Weights) and section.local_file:
        yield section.local_file
    for _, value in section:
        if isinstance(value, Record):
            yield from _weight_files(value)
