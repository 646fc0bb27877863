"""Audio-visual deepfake detection.

import liptell

verdict = liptell.load("champion").predict("call.mp4")
"""

from importlib import import_module
from typing import TYPE_CHECKING

from liptell.core.errors import LiptellError, MediaError
from liptell.core.telemetry import switch_off_telemetry

if TYPE_CHECKING:
    from liptell.inference.detector import Detector
    from liptell.inference.verdict import Failure, Verdict
    from liptell.registry.load import load

__all__ = ["Detector", "Failure", "LiptellError", "MediaError", "Verdict", "load"]

# Imported on first use, so that the command line starts without torch.
_HOMES = {
    "Detector": "liptell.inference.detector",
    "Failure": "liptell.inference.verdict",
    "Verdict": "liptell.inference.verdict",
    "load": "liptell.registry.load",
}

switch_off_telemetry()


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'liptell' has no attribute '{name}'")
    return getattr(import_module(_HOMES[name]), name)
