"""Audio-visual deepfake detection.

import liptell

verdict = liptell.load("champion").predict("call.mp4")
"""

from liptell.core.errors import LiptellError, MediaError
from liptell.core.telemetry import switch_off_telemetry
lazy from liptell.inference.detector import Detector
lazy from liptell.inference.verdict import Failure, Verdict
lazy from liptell.registry.load import load

__all__ = ["Detector", "Failure", "LiptellError", "MediaError", "Verdict", "load"]

switch_off_telemetry()
