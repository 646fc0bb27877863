"""Families are found by the name of their folder under `liptell/detectors`.

| Module         | Defines       | A subclass of  |
|----------------|---------------|----------------|
| `config`       | `Config`      | `FamilyConfig` |
| `model`        | `Model`       | `Network`      |
| `pretraining`  | `Pretraining` | `PretrainingPhase` |
| `finetuning`   | `Finetuning`  | `FinetuningPhase`  |
"""

import pkgutil
from collections.abc import Mapping
from importlib import import_module
from typing import Any, Literal

from liptell.core.errors import LiptellError
from liptell.core.schema import explained
from liptell.family.config import FamilyConfig

PACKAGE = "liptell.detectors"

Part = Literal["config", "model", "pretraining", "finetuning"]


def family_names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(import_module(PACKAGE).__path__)]


def family_class(family: str, part: Part) -> Any:
    if family not in family_names():
        known = ", ".join(family_names())
        raise LiptellError(f"There is no detector family '{family}'. This release has: {known}.")
    return getattr(import_module(f"{PACKAGE}.{family}.{part}"), part.capitalize())


def family_config(family: str, settings: Mapping[str, Any], source: object) -> FamilyConfig:
    """Validate a family's settings, which came from the file `source`."""
    with explained(source, "families", family):
        config: FamilyConfig = family_class(family, "config").model_validate(settings)
    return config
