"""Videos, clips and models for tests to work on."""

from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import torch
from safetensors.torch import save_file

from liptell.bundle import WEIGHTS, Calibration, ModelCard
from liptell.clips.clip import Clip, Findings, Frames, compress
from liptell.clips.spec import SAMPLE_RATE, ClipSpec
from liptell.core.settings import read_params
from liptell.datasets.demo.videos import FPS, perform
from liptell.detectors.avff.config import Config
from liptell.detectors.avff.model import Model

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared" / "data"


def preset(name):
    return read_params(ROOT / "src" / "liptell" / "workspace" / "presets" / f"{name}.yaml")


def tiny_config(**changes):
    """The demo's AVFF, with some values of some sections changed."""
    settings = preset("demo").families["avff"]
    return Config(**settings | {name: settings[name] | part for name, part in changes.items()})


def write_video(
    path,
    frames=None,
    sound=None,
    *,
    times=None,
    sound_at=(0.0,),
    codec="libx264",
    pix_fmt="yuv420p",
    rotation=0,
    options=None,
):
    """By default a talking head. `sound` is cut into a piece for each of the times `sound_at`."""
    default_frames, default_sound = perform(0, 0, "")
    frames = default_frames if frames is None else frames
    sound = default_sound if sound is None else sound
    times = np.arange(len(frames)) / FPS if times is None else times
    with av.open(str(path), "w", options=options) as container:
        if len(frames):
            video = container.add_stream(codec, FPS, {"crf": "12"} if codec == "libx264" else {})
            video.height, video.width = frames[0].shape[:2]
            video.pix_fmt = pix_fmt
            video.codec_context.time_base = Fraction(1, 1000)
            if rotation:
                video.set_display_rotation(rotation)
        packets = []
        if len(sound):
            lossless = path.suffix == ".mkv"
            audio = container.add_stream(
                "pcm_s16le" if lossless else "aac", SAMPLE_RATE, layout="mono"
            )
            for start, piece in zip(sound_at, np.array_split(sound, len(sound_at)), strict=True):
                frame = av.AudioFrame.from_ndarray(piece[None].astype(np.float32), "flt", "mono")
                frame.sample_rate, frame.pts = SAMPLE_RATE, round(start * SAMPLE_RATE)
                packets += audio.encode(frame)
            packets += audio.encode(None)
        for time, pixels in zip(times, frames, strict=True):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24")
            frame.pts, frame.time_base = round(time * 1000), Fraction(1, 1000)
            packets += video.encode(frame)
        container.mux(packets + (video.encode(None) if len(frames) else []))
    return path


def clock_clip(view, seconds=3.0, spans=None):
    """A clip in which every pixel of a frame, and every sample heard with it, is its number."""
    count, step = round(seconds * view.fps), round(SAMPLE_RATE / view.fps)
    crops = [compress(np.full((view.size, view.size, 3), i, np.uint8), None) for i in range(count)]
    return _clip(view, crops, np.arange(count).repeat(step), seconds, spans)


def noise_clip(view, seed, seconds=2.0):
    rng = np.random.default_rng(seed)
    pictures = rng.integers(
        256, size=(round(seconds * view.fps), view.size, view.size, 3), dtype=np.uint8
    )
    audio = rng.normal(0, 3000, round(seconds * SAMPLE_RATE))
    return _clip(view, [compress(picture, None) for picture in pictures], audio, seconds, None)


def _clip(view, crops, audio, seconds, spans):
    spans = spans or [(0, seconds)]
    findings = Findings(
        duration=seconds, face_spans=spans, sound_spans=spans, reason=None, warnings=()
    )
    return Clip({view: Frames.join(crops)}, audio.astype(np.int16), findings)


def write_model(folder, cut=0.0, config=None, demo=False):
    """A model folder with random weights. A `cut` far from 0 fixes which way it decides."""
    config = config or tiny_config()
    folder.mkdir()
    torch.manual_seed(0)
    save_file(Model(config).state_dict(), folder / WEIGHTS)
    ModelCard(
        family="avff",
        config=config.model_dump(),
        clip_spec=ClipSpec(views=config.views, jpeg_quality=90),
        calibration=Calibration(
            slope=1, intercept=0, cut=cut, fake_share=0.5, false_alarm_rate=0.1
        ),
        demo=demo,
        seen_speakers=[],
    ).write(folder)
    return folder
