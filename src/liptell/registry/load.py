"""From a reference to a model, to a `Detector`."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from liptell.bundle import names_a_folder
from liptell.core.errors import LiptellError
from liptell.core.extras import missing_extra_explained

if TYPE_CHECKING:
    from liptell.inference.detector import Detector


def load(ref: str | int | os.PathLike[str] = "champion") -> Detector:
    """Load a model by alias, version number or folder. Only a folder needs no registry."""
    from liptell.inference.detector import Detector  # and torch

    name = str(ref)
    if names_a_folder(ref):
        return Detector(Path(name))
    if os.sep in name:
        raise LiptellError(f"{name} is not a model folder: it has no model.json.")
    with missing_extra_explained():
        from liptell.registry.versions import Registry  # MLflow is slow to import

    with tempfile.TemporaryDirectory() as scratch:
        Registry().export(name, Path(scratch, "model"))
        return Detector(Path(scratch, "model"))


def follow(ref: str) -> Callable[[], str]:
    """A function that gives what `ref` stands for at the moment. Only an alias can change."""
    if names_a_folder(ref) or ref.isdigit() or os.sep in ref:
        return lambda: ref
    from liptell.registry.versions import Registry

    registry = Registry()
    return lambda: str(registry.number(ref))
