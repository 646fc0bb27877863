"""What this whole machine gets through at the `paper` preset's sizes. See docs/speed.md."""

import os
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from samples import preset

from liptell.bench.footage import SECONDS, Footage
from liptell.bench.timing import arithmetic_seconds, best_seconds, seconds
from liptell.clips.label import Label
from liptell.clips.spec import ClipSpec
from liptell.clips.windows import sliding_windows
from liptell.detectors.avff.config import SLICES
from liptell.family.lookup import family_class, family_config
from liptell.inference.ensemble import examine
from liptell.inference.runtime import accelerate, available
from liptell.media.nvdec import DECODER
from liptell.media.pool import ReaderPool
from liptell.media.read import read_clip
from liptell.nn.device import best_device
from liptell.training.batches import Batches, Examples, Feed
from liptell.training.loop import prepared, take_step

DEVICE = best_device()
GPU = DEVICE.type == "cuda"
CONFIG = family_config("avff", preset("paper").families["avff"], "the preset")
SPEC = ClipSpec(views=(CONFIG.input.view,), jpeg_quality=90)


def preprocessing(footage):
    with ReaderPool() as pool:
        paths = [footage.video(224, 224, SECONDS)] * 8 * pool.size
        taken = best_seconds(lambda: list(pool.read_all(paths, SPEC)))
    print(f"Preprocessing 224-pixel clips: {len(paths) * SECONDS / taken:.0f} times real time")


def decoding(footage):
    """Whether the GPU's own decoder pays on this machine."""
    path = footage.video(1920, 1080, SECONDS)
    for decoder in ("software", "nvdec"):
        os.environ[DECODER] = decoder
        taken = best_seconds(partial(read_clip, path, SPEC))
        print(f"1080p to clip, with {decoder}: {SECONDS / taken:.0f} times real time")


def scoring(clip):
    shape = CONFIG.input
    windows = sliding_windows(clip.findings.spans, shape.view, shape.frames, shape.frames // SLICES)
    accelerate(network := family_class("avff", "model")(CONFIG).to(DEVICE).eval(), "int8")
    taken = best_seconds(partial(examine, network, clip))
    print(f"Scoring with AVFF: {len(windows) / taken:.1f} windows a second")


def pretraining(clip):
    size, warm, timed = (CONFIG.pretrain.batch_size, 5, 30) if GPU else (1, 1, 1)
    phase = family_class("avff", "pretraining")(CONFIG).to(DEVICE)
    examples = Examples({"": clip}, [""] * size, [Label(False)] * size)
    loader = Batches(examples, phase.sampler, size, 0).load(range(10**6), DEVICE)
    batches, optimizer = Feed(loader), phase.optimizer()

    def step():
        take_step(phase, optimizer, islice(batches, phase.schedule.accumulate), DEVICE)

    limit = arithmetic_seconds(step, available("bf16", DEVICE))
    prepared(phase, DEVICE)
    for _ in range(warm):
        step()
    batches.waited = 0
    taken = sum(seconds(step) for _ in range(timed))
    print(
        f"Pretraining AVFF: {timed * limit / taken:.0%} of a matrix product's rate, "
        f"waiting for data {batches.waited / taken:.1%} of the time"
    )


if __name__ == "__main__":
    torch.manual_seed(0)
    with TemporaryDirectory() as folder:
        footage = Footage(None, Path(folder))
        preprocessing(footage)
        clip = read_clip(footage.video(224, 224, 120 if GPU else 5), SPEC)
        scoring(clip)
        pretraining(clip)
        if GPU:
            decoding(footage)
