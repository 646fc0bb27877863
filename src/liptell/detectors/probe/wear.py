"""Crops as a worse camera and a harder compression would have left them.

Generated faces are soft and steady, and so are real ones that have been through enough encoders.
A probe that has not seen real ones like that accuses them.
"""

from fractions import Fraction

import cv2
import numpy as np
from numpy.typing import NDArray

from liptell.clips.clip import Frames, compress

COPIES, FRAMES = 2, 12


def worn(video: NDArray[np.uint8], rng: np.random.Generator) -> NDArray[np.uint8]:
    """Of (frames, size, size, 3) RGB: shrunk, through H.264, and sometimes with fewer frames."""
    import av  # here, so that training and scoring stored clips need no FFmpeg

    if rng.random() < 0.25:
        video = video[(np.arange(len(video)) // 1.5 * 1.5).astype(int)]
    side = video.shape[1]
    size = 2 * np.ceil(side * rng.uniform(0.16, 0.4) * np.exp(rng.normal(0, 0.15, 2))).astype(int)
    encoder, decoder = av.CodecContext.create("libx264", "w"), av.CodecContext.create("h264", "r")
    encoder.width, encoder.height = size.tolist()
    encoder.pix_fmt, encoder.time_base, encoder.thread_count = "yuv420p", Fraction(1, 25), 1
    encoder.options = {"crf": str(rng.integers(12, 27)), "preset": "veryfast", "mbtree": "0"}
    small = (cv2.resize(frame, size.tolist(), interpolation=cv2.INTER_AREA) for frame in video)
    frames = [av.VideoFrame.from_ndarray(np.asarray(x, np.uint8), "rgb24") for x in small]
    packets = [packet for frame in (*frames, None) for packet in encoder.encode(frame)]
    decoded = (x.to_ndarray(format="rgb24") for p in (*packets, None) for x in decoder.decode(p))
    crops = [compress(np.asarray(cv2.resize(x, (side, side)), np.uint8), 90) for x in decoded]
    return Frames.join(crops).decode(range(len(crops)))
