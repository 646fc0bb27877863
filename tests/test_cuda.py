"""A GPU against the CPU. With `--noconftest` these run on a bare machine."""

import copy
from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from samples import noise_clip, probe_config, scrambled, tiny_config, write_video

from liptell.clips.label import Label
from liptell.clips.spec import ClipSpec, View
from liptell.family.lookup import family_class
from liptell.forge.demo.performance import perform
from liptell.inference.ensemble import examine
from liptell.inference.runtime import accelerate
from liptell.media import read
from liptell.media.nvdec import open_for_decoding
from liptell.nn.device import best_device
from liptell.training.batches import Batches, Examples
from liptell.training.loop import prepared, take_step

CPU, GPU = torch.device("cpu"), best_device()
pytestmark = [
    pytest.mark.cuda,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU"),
]

LARGE_ENOUGH_TO_COMPILE = {
    "avff": {"backbone": {"width": 256, "depth": 1}},
    "x3a": {"backbone": {"video": "XS", "audio": "L"}},
}


@pytest.fixture(autouse=True)
def _a_tiny_probe_is_treated_as_a_large_one(monkeypatch):
    monkeypatch.setattr("liptell.detectors.probe.model.WORTH_COMPILING", 0)
    monkeypatch.setattr("liptell.nn.transformer.WORTH_COMPILING", 0)


def config_of(family, folder):
    if family == "probe":
        return probe_config(folder)[0]
    return tiny_config(family, **LARGE_ENOUGH_TO_COMPILE[family])


def distance(ours, plain):
    return np.linalg.norm(ours - plain) / np.linalg.norm(plain)


def test_crops(tmp_path, monkeypatch):
    path, view, found = write_video(tmp_path / "talking.mp4"), View(fps=25, size=112), []
    for device in (GPU, CPU):
        monkeypatch.setattr(read, "best_device", lambda device=device: device)
        clip = read.read_clip(path, ClipSpec(views=(view,), jpeg_quality=None))
        found.append(clip.frames[view].decode(range(50)).astype(float))
    assert np.abs(found[0] - found[1]).mean() < 1


@pytest.mark.parametrize("rotation", [0, 90])
def test_nvdec_gives_the_clip_that_software_does(tmp_path, monkeypatch, rotation):
    frames = [np.rot90(cv2.resize(x, (1440, 1440)), -rotation // 90) for x in perform(0, 0, "")[0]]
    path = write_video(tmp_path / "large.mp4", frames, rotation=rotation)
    spec = ClipSpec(views=(view := View(fps=25, size=112),), jpeg_quality=None)
    soft = read.read_clip(path, spec)
    monkeypatch.setenv("LIPTELL_DECODER", "nvdec")
    with open_for_decoding(path) as container:
        assert next(container.decode(video=0)).format.name == "nv12"
    hard = read.read_clip(path, spec)
    assert hard.findings == soft.findings
    np.testing.assert_array_equal(*(x.frames[view].decode(range(50)) for x in (soft, hard)))


@pytest.mark.parametrize(("precision", "limit"), [("fp32", 0.005), ("bf16", 0.05)])
@pytest.mark.parametrize("family", ["avff", "probe", "x3a"])
def test_scoring(family, precision, limit, tmp_path):
    torch.manual_seed(0)
    plain = scrambled(family_class(family, "model")(config_of(family, tmp_path)))
    accelerate(fast := copy.deepcopy(plain).to(GPU), precision)
    for seconds in (0.9, 6.3):
        clip = noise_clip(plain.config.input.view, 0, seconds)
        assert distance(examine(fast, clip).embedding, examine(plain, clip).embedding) < limit


@pytest.mark.parametrize(
    ("family", "stage"),
    [("avff", "pretraining"), *((family, "finetuning") for family in ("avff", "probe", "x3a"))],
)
def test_training(family, stage, tmp_path):
    """The loader's workers give the CPU's batch, and compiled steps in bf16 learn it."""
    config = config_of(family, tmp_path)
    torch.manual_seed(0)
    phase = family_class(family, stage)(*((config, {}) if stage == "finetuning" else (config,)))
    clips = {str(i): noise_clip(config.input.view, i) for i in range(4)}
    if stage == "finetuning":
        network = phase.network.to(GPU).eval()
        with torch.no_grad():
            clips = {k: replace(x, features=network.encode(x)) for k, x in clips.items()}
    examples = Examples(clips, [*clips], [Label(i % 2 == 1) for i in range(4)])
    batches = Batches(examples, phase.sampler, 4, 0)
    (batch,) = batches.load(range(1), GPU)
    on_cpu = {name: tensor.cpu() for name, tensor in batch.items()}
    torch.testing.assert_close(on_cpu, batches[0], rtol=0, atol=0, equal_nan=True)

    optimizer = prepared(phase, GPU).optimizer()
    phase.begin([batch])
    losses = [take_step(phase, optimizer, [batch], GPU)["loss"] for _ in range(20)]
    assert np.mean(losses[-5:]) < np.mean(losses[:5])
