"""Families are found by their folder's name, in `liptell/detectors` or a workspace's `detectors`.

| Module         | Defines       | A subclass of  |
|----------------|---------------|----------------|
| `config`       | `Config`      | `FamilyConfig` |
| `model`        | `Model`       | `Network`      |
| `pretraining`  | `Pretraining` | `PretrainingPhase` |
| `finetuning`   | `Finetuning`  | `FinetuningPhase`  |

A name may come from anyone's model folder, so only one that is listed here is ever imported.
"""

from collections.abc import Mapping
from importlib import import_module, invalidate_caches
from pathlib import Path
from typing import Any, Literal

from liptell.core.errors import LiptellError
from liptell.core.schema import explained
from liptell.family.config import FamilyConfig
from liptell.family.own import KEPT, OWN, PACKAGE, keep, kept_name
from liptell.family.paper import Table

Part = Literal["config", "model", "pretraining", "finetuning"]


def family_folders() -> dict[str, Path]:
    """By the name that imports it. The copies that models keep are among them."""
    homes = map(Path, reversed(import_module(PACKAGE).__path__))  # so that the first wins
    folders = (file.parent for home in homes for file in home.glob("*/config.py"))
    return {folder.name: folder for folder in folders if folder.name.isidentifier()}


def family_names() -> list[str]:
    folders = family_folders().items()
    return sorted(name for name, folder in folders if not folder.parent.match(str(KEPT)))


def family_class(family: str, part: Part) -> Any:
    if family not in family_folders():
        raise LiptellError(
            f"There is no detector family '{family}'. There is {', '.join(family_names())}; one "
            f"of your own needs a folder in the workspace's {OWN}/, named as a Python module is."
        )
    return getattr(import_module(f"{PACKAGE}.{family}.{part}"), part.capitalize())


def paper_tables(family: str) -> tuple[Table, ...]:
    has_paper = (family_folders()[family] / "paper.py").exists()
    return import_module(f"{PACKAGE}.{family}.paper").TABLES if has_paper else ()


def as_trained(family: str, code: str | None) -> str:
    """The name that finds the code with which a model's member was trained."""
    name = kept_name(family, code)
    if code and name not in family_folders() and keep(family) != code:
        raise LiptellError(
            f"This model needs the code of '{family}' that it was trained with, and that is not "
            "here. Use it in its workspace, in one from `liptell models restore`, or as a Bento."
        )
    if code:
        invalidate_caches()  # Python may have looked for the copies before there were any
    return name


def family_config(family: str, settings: Mapping[str, Any], source: object) -> FamilyConfig:
    """Validate a family's settings, which came from the file `source`."""
    with explained(source, "families", family):
        config: FamilyConfig = family_class(family, "config").model_validate(settings)
    return config
