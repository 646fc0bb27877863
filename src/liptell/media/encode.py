"""Writing a video."""

from collections.abc import Sequence
from pathlib import Path

import av
import numpy as np
from av.container import OutputContainer
from numpy.typing import NDArray

from liptell.clips.spec import SAMPLE_RATE

FPS = 25
SOUND_OPTIONS = {"aac": {"aac_coder": "fast"}}
"""By codec. In FFmpeg 9.1, AAC's other coders can loop for ever after digital silence."""


def write_mp4(
    path: Path,
    frames: Sequence[NDArray[np.uint8]],
    sound: NDArray[np.floating],
    crf: int = 20,
    audio_bit_rate: int = 64_000,
) -> None:
    """From (height, width, 3) RGB frames at `FPS`, and mono sound in -1..1."""
    with av.open(path, "w", "mp4") as container:
        video, audio = add_streams(container, crf, audio_bit_rate)
        video.cctx.height, video.cctx.width = frames[0].shape[:2]
        for frame in frames:
            container.mux(video.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        add_sound(container, video, audio, sound)


def add_streams(
    container: OutputContainer, crf: int, audio_bit_rate: int
) -> tuple[av.VideoStream, av.AudioStream]:
    # With its macroblock tree on, x264 gives other bytes each time on AVX-512 processors.
    options = {"crf": str(crf), "preset": "veryfast", "mbtree": "0"}
    video = container.add_stream("libx264", FPS, options)
    video.cctx.thread_count = 1
    audio = container.add_stream(
        "aac", SAMPLE_RATE, SOUND_OPTIONS["aac"], layout="mono", bit_rate=audio_bit_rate
    )
    return video, audio


def add_sound(
    container: OutputContainer,
    video: av.VideoStream,
    audio: av.AudioStream,
    sound: NDArray[np.floating],
) -> None:
    """After the last picture: all of the sound, and whatever the encoders still hold."""
    samples = av.AudioFrame.from_ndarray(sound[None].astype(np.float32), "fltp", "mono")
    samples.sample_rate, samples.pts = SAMPLE_RATE, 0
    container.mux([*video.encode(), *audio.encode(samples), *audio.encode(None)])
