"""Videos, clips and models for tests to work on."""

from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import torch
from safetensors.torch import save_file

from liptell.bundle import WEIGHTS, Calibration, Member, ModelCard
from liptell.clips.clip import Clip, Findings, Frames, compress
from liptell.clips.spec import SAMPLE_RATE, ClipSpec
from liptell.core.settings import read_params
from liptell.family.lookup import family_class, family_config
from liptell.forge.demo.performance import perform
from liptell.media.encode import FPS, SOUND_OPTIONS, write_mp4

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared" / "data"


def preset(name):
    return read_params(ROOT / "src" / "liptell" / "workspace" / "presets" / f"{name}.yaml")


def tiny_config(family="avff", **changes):
    """A family of the demo, with some of its settings, or some values within them, changed."""
    settings = preset("demo").families[family]
    merged = {k: settings[k] | v if isinstance(v, dict) else v for k, v in changes.items()}
    return family_config(family, settings | merged, "the test")


def probe_config(folder):
    """A probe on tiny random encoders, which transformers writes in the published layouts."""
    from transformers import Dinov2Config, Dinov2Model, Wav2Vec2Config, Wav2Vec2ForCTC

    torch.manual_seed(0)
    size = {"hidden_size": 32, "num_hidden_layers": 3, "num_attention_heads": 2}
    references = {
        "face": Dinov2Model(Dinov2Config(**size, image_size=98)),
        "speech": Wav2Vec2ForCTC(Wav2Vec2Config(**size, conv_dim=[16] * 7, intermediate_size=32)),
    }
    for name, reference in references.items():
        scrambled(reference).save_pretrained(folder / name)
    settings = preset("small").families["probe"]
    settings["input"]["size"] = 56
    settings["backbone"] = {
        "face": {"weights": {"path": str(folder / "face")}, "width": 32, "heads": 2, "layers": 2},
        "speech": {"weights": {"path": str(folder / "speech")}, "channels": 16, "width": 32},
    }
    return family_config("probe", settings, "the test"), references


def scrambled(module):
    """In eval mode, with no weight or statistic left at 0 or 1, to hide a wrong mapping."""
    for name, tensor in module.state_dict().items():
        if tensor.is_floating_point():
            tensor += 0.05 * (torch.rand_like if "running_var" in name else torch.randn_like)(
                tensor
            )
    return module.eval()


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
            video.cctx.height, video.cctx.width = frames[0].shape[:2]
            video.cctx.pix_fmt = pix_fmt
            video.cctx.time_base = Fraction(1, 1000)
            if rotation:
                video.set_display_rotation(rotation)
        packets = []
        if len(sound):
            kind = "pcm_s16le" if path.suffix == ".mkv" else "aac"
            audio = container.add_stream(kind, SAMPLE_RATE, SOUND_OPTIONS.get(kind), layout="mono")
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


def write_batch(folder, speakers):
    folder.mkdir(parents=True)
    rows = ["path,label,speaker,source"]
    for speaker in speakers:
        for take, (label, method) in enumerate({"real": "", "fake": "voice_clone"}.items()):
            write_mp4(folder / f"{speaker}-{label}.mp4", *perform(speaker, take, method))
            rows.append(f"{speaker}-{label}.mp4,{label},new{speaker},liptell-demo")
    (folder / "manifest.csv").write_text("\n".join(rows))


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
        duration=seconds, face_spans=spans, speech_spans=spans, reason=None, warnings=()
    )
    return Clip({view: Frames.join(crops)}, audio.astype(np.int16), findings)


def write_model(folder, cut=0.0, families=("avff",), demo=False, **changes):
    """A model folder with random weights. A `cut` far from 0 fixes which way it decides."""
    folder.mkdir()
    torch.manual_seed(0)
    configs = {family: tiny_config(family, **changes) for family in families}
    networks = torch.nn.ModuleDict({f: family_class(f, "model")(c) for f, c in configs.items()})
    save_file(networks.state_dict(), folder / WEIGHTS)
    ModelCard(
        members=[
            Member(family=f, config=c.model_dump(), share=1 / len(configs), typical_real=-1)
            for f, c in configs.items()
        ],
        clip_spec=ClipSpec(
            views={config.input.view for config in configs.values()}, jpeg_quality=90
        ),
        calibration=Calibration(
            slope=1, intercept=0, cut=cut, fake_share=0.5, false_alarm_rate=0.1
        ),
        demo=demo,
        seen_speakers=[],
    ).write(folder)
    return folder
