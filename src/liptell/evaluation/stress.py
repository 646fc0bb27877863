"""What happens to videos on their way to a detector. None of it should change a verdict."""

import tempfile
from collections.abc import Iterator
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from liptell.clips.clip import Clip
from liptell.clips.facts import FileFacts
from liptell.clips.spec import SAMPLE_RATE, ClipSpec
from liptell.core.errors import MediaError
from liptell.datasets.splits import by_lot
from liptell.evaluation.results import FACTS, tabulate
from liptell.evaluation.robustness import STRESS, TRIMMED
from liptell.inference.detector import Detector
from liptell.media.decode import open_recording
from liptell.media.encode import add_sound, add_streams
from liptell.media.picture import Picture
from liptell.media.pool import ReaderPool
from liptell.media.read import read_clip

TICK = Fraction(1, 1000)
HISS = 3e-4
"""The level of added silence. Digital silence would test nothing, since it is never examined."""
MIN_KEPT_SECONDS = 1.0
PREFERRED_SECONDS = 20


class Stress(NamedTuple):
    crf: int = 12
    audio_bit_rate: int = 96_000
    shrink: bool = False
    grain: float = 0
    """In levels of luma."""
    noise: float = 0
    """As a share of the sound's level."""
    pad: float = 0
    """Seconds of silence, under a held picture, at each end."""
    trim: bool = False
    lag: float = 0


STRESSES = {
    "re-encoded": Stress(crf=30, audio_bit_rate=24_000),
    "downscaled": Stress(shrink=True),
    "noise": Stress(grain=3, noise=10 ** (-30 / 20)),
    "silence added": Stress(pad=0.3),
    TRIMMED: Stress(trim=True),
    "audio late": Stress(lag=0.04),
}


def with_stresses(detector: Detector, verdicts: pd.DataFrame, videos: int) -> pd.DataFrame:
    """`verdicts`, then a row for each stress on so many of them: half real, and short if can be."""
    verdicts = verdicts.assign(**{STRESS: ""})
    whole = by_lot(verdicts[verdicts["reason"].isna()])
    whole = whole.sort_values("duration", kind="stable", key=lambda x: x.clip(PREFERRED_SECONDS))
    chosen = whole.groupby("label").head((videos + 1) // 2)
    if chosen.empty:
        return verdicts
    rows = chosen.loc[chosen.index.repeat(len(STRESSES))].reset_index(drop=True)
    clips = stressed_clips(chosen, detector.card.clip_spec)
    assessments = map(detector.assess, clips, rows["path"], strict=True)
    rows = tabulate(rows.assign(**{STRESS: [*STRESSES] * len(chosen)}), assessments, detector.card)
    return pd.concat([verdicts, rows], ignore_index=True)


def stressed_clips(verdicts: pd.DataFrame, spec: ClipSpec) -> Iterator[Clip | MediaError]:
    """Each of the videos under each of `STRESSES` in turn, read as any file is read."""
    jobs = [
        partial(_read, Path(path).absolute(), FileFacts(**facts), stress, spec)
        for path, facts in zip(verdicts["path"], verdicts[FACTS], strict=True)
        for stress in STRESSES.values()
    ]
    with ReaderPool(len(jobs)) as pool:
        yield from pool.run_all(jobs)


def _read(path: Path, facts: FileFacts, stress: Stress, spec: ClipSpec) -> Clip:
    with tempfile.TemporaryDirectory(prefix="liptell-stress-") as folder:
        write_stressed(path, facts, stress, copy := Path(folder, "copy.mp4"))
        return read_clip(copy, spec)


def write_stressed(source: Path, facts: FileFacts, stress: Stress, target: Path) -> None:
    """A copy in H.264 and AAC, whatever the source was."""
    rng = np.random.default_rng(0)
    start, end = -stress.pad, facts.duration + stress.pad
    spare = max(facts.duration - MIN_KEPT_SECONDS, 0)
    if stress.trim:
        start = min(facts.leading_silence, spare)
        end -= min(facts.trailing_silence, spare - start)
    with open_recording(source, 1) as recording, av.open(target, "w", "mp4") as copy:
        video, audio = add_streams(copy, stress.crf, stress.audio_bit_rate)
        video.cctx.time_base, latest = TICK, -1

        def show(picture: Picture, time: float) -> None:
            nonlocal latest
            if latest < 0:
                video.cctx.width, video.cctx.height = _size(picture, stress)
                for tag in ("colorspace", "color_range", "color_trc", "color_primaries"):
                    setattr(video.cctx, tag, getattr(picture.yuv, tag))
            frame = _frame(picture, video.cctx.width, video.cctx.height, stress.grain, rng)
            latest = max(round((time - start) / TICK), latest + 1) if latest >= 0 else 0
            frame.pts, frame.time_base = latest, TICK
            copy.mux(video.encode(frame))

        for (begins, ends), picture in recording.pictures():
            if stress.pad and latest < 0:
                show(picture, start)
            if ends > start and begins < end:
                show(picture, begins)
        if stress.pad:
            show(picture, end - 0.04)
        add_sound(copy, video, audio, _sound(recording.audio() / 2**15, start, end, stress, rng))


def _size(picture: Picture, stress: Stress) -> tuple[int, int]:
    """A small picture shrinks less, or its face would be too small to find."""
    width, height = picture.size
    scale = (0.5 if min(width, height) >= 480 else 0.75) if stress.shrink else 1
    return 2 * round(width * scale / 2), 2 * round(height * scale / 2)


def _frame(
    picture: Picture, width: int, height: int, grain: float, rng: np.random.Generator
) -> av.VideoFrame:
    planes = [
        cv2.resize(plane, (width // step, height // step), interpolation=cv2.INTER_AREA)
        // plane.itemsize**2  # from 10 bits to 8
        for plane, step in zip(picture.planes, (1, 2, 2), strict=True)
    ]
    if grain:
        noise = grain * rng.standard_normal((height, width), np.float32)
        planes[0] = (planes[0] + noise).round().clip(0, 255).astype(np.uint8)
    packed = np.concatenate([plane.ravel() for plane in planes]).reshape(-1, width)
    return av.VideoFrame.from_ndarray(packed.astype(np.uint8, copy=False), "yuv420p")


def _sound(
    sound: NDArray[np.float64], start: float, end: float, stress: Stress, rng: np.random.Generator
) -> NDArray[np.float64]:
    places = np.arange(round((end - start) * SAMPLE_RATE)) + round(
        (start - stress.lag) * SAMPLE_RATE
    )
    noise, inside = rng.normal(size=len(places)), (places >= 0) & (places < len(sound))
    heard = sound.take(places, mode="clip") + stress.noise * sound.std() * noise
    return np.where(inside, heard, HISS * noise)
