"""Decoding large pictures on an NVIDIA GPU, for those who ask.

It is not the default, because NVDEC paints over a damaged picture without saying so. A file that
software would report as damaged may then be judged.
"""

import os
from pathlib import Path

import av
from av.codec.hwaccel import HWAccel
from av.container import InputContainer

from liptell.core.errors import LiptellError, MediaError
from liptell.media.container import open_container, tracks

DECODER = "LIPTELL_DECODER"
MIN_PIXELS = 1920 * 1080
"""Each file needs a CUDA context of its own, and each frame is copied back."""


def open_for_decoding(path: Path) -> InputContainer:
    """A codec that NVDEC lacks stays in software."""
    decoder = os.environ.get(DECODER, "").lower() or "software"
    if decoder not in ("software", "nvdec"):
        raise LiptellError(f"{DECODER} must be software or nvdec.")
    container = open_container(path)
    if decoder == "software" or _pixels(container) < MIN_PIXELS:
        return container
    container.close()
    try:
        return open_container(path, HWAccel("cuda"))
    except MediaError:  # the file has just opened, so this is no fault of its own
        raise LiptellError(f"{DECODER} is nvdec, but no GPU's decoder can be opened.") from None


def _pixels(container: InputContainer) -> int:
    video = next(iter(tracks(container, "video")), None)
    return video.cctx.width * video.cctx.height if isinstance(video, av.VideoStream) else 0
