"""The rates from which docs/scale.md sizes a large run, for the `paper` preset.

python tests/measure_scale.py rate VIDEOS_FOLDER
python tests/measure_scale.py sizes
"""

import multiprocessing
import pickle
import tempfile
import time
from contextlib import contextmanager, nullcontext
from pathlib import Path
from unittest.mock import patch

import numpy as np
import psutil
import torch
import typer
from safetensors.numpy import save_file
from samples import noise_clip, preset
from torch.utils.flop_counter import FlopCounterMode

from liptell.clips.label import Label
from liptell.clips.mapped import MappedShard
from liptell.clips.shards import INDEX, LEDGER, MAX_OPEN, Index, Ledger, Shards
from liptell.clips.store import ClipStore
from liptell.clips.update import stamp
from liptell.family.lookup import family_class
from liptell.media.find import find_videos
from liptell.media.pool import ReaderPool
from liptell.stages.configuration import clip_spec, family_configs
from liptell.stages.reading import update_clips
from liptell.training.batches import Examples

VIDEOS, IN_A_SHARD = 1_100_000, 300
CONFIGS = family_configs(preset("paper"))
SPEC = clip_spec(preset("paper"), *CONFIGS.values())

app = typer.Typer(pretty_exceptions_enable=False)


def phases():
    yield "AVFF pretraining", family_class("avff", "pretraining")(CONFIGS["avff"])
    for family, config in CONFIGS.items():
        yield f"{family.upper()} fine-tuning", family_class(family, "finetuning")(config, {})


@contextmanager
def timed(title, amount, unit):
    began = time.perf_counter()
    yield
    print(f"{title}: {amount / (time.perf_counter() - began):.1f} {unit} a second", flush=True)


@app.command()
def rate(videos: Path):
    """Of preprocessing every sixth video, once the readers have started."""
    paths = [str(path.absolute()) for path in sorted(find_videos([videos]))[::6]]
    with tempfile.TemporaryDirectory() as scratch, ReaderPool() as pool:
        update_clips(first := Path(scratch, "first"), paths, SPEC, "", pool)
        seconds = sum(clip.findings.duration for clip in ClipStore(first).values())
        print(f"{len(paths)} videos, {seconds:.0f} s, {Shards(first).nbytes / 1e6:.0f} MB stored")
        with timed("Preprocessing", seconds, "seconds"):
            update_clips(Path(scratch, "second"), paths, SPEC, "", pool)


def megabytes_to_load(file):
    before = psutil.Process().memory_info().rss
    with file.open("rb") as stream:
        _held = pickle.load(stream)
    return (psutil.Process().memory_info().rss - before) / 1e6


@app.command()
def sizes():
    """Operations for a video, and what a rank holds for a made-up index of 1.1 M videos."""
    for name, phase in phases():
        shape = CONFIGS[name.split()[0].lower()].input
        example = phase.sampler(
            noise_clip(shape.view, 0, 6), Label(False), np.random.default_rng(0)
        )
        batch = {key: torch.from_numpy(x).to("meta") for key, x in example().items()}
        with (
            patch(f"{type(phase).__module__}.augment_video", lambda video: video),
            patch("torch.autocast", lambda *_, **__: nullcontext()),
            FlopCounterMode(display=False) as counter,
        ):
            phase.to("meta")(batch)  # counted, not computed
        print(f"{name}: {counter.get_total_flops() / 1e9:.0f} GFLOP a video, forward", flush=True)

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        digests = {
            f"data/avdeepfake1m/train/id{i % 2000:05}/{i:011}/00001/fake_video_fake_audio.mp4": (
                stamp(i)
            )
            for i in range(VIDEOS)
        }
        (folder / INDEX).write_text(Index(spec=SPEC, digests=digests).model_dump_json())
        held = list(digests.values())
        for first in range(0, VIDEOS, IN_A_SHARD):
            (shard := folder / f"{first}.safetensors").touch()
            sizes = dict.fromkeys(held[first : first + IN_A_SHARD], 1)
            ledger = Ledger(digests={}, failures={}, sizes=sizes)
            shard.with_suffix(LEDGER).write_text(ledger.model_dump_json())
        store = ClipStore(folder)
        labels = [
            Label(True, True, True, ((i / 1e6, 2.0),)) if i % 4 else Label(False)
            for i in range(VIDEOS)
        ]
        examples = Examples(store, list(digests), labels, np.ones(VIDEOS))
        (folder / "job").write_bytes(pickle.dumps(examples))
        with multiprocessing.get_context("spawn").Pool(1) as fresh:
            print(f"Index and labels: {fresh.apply(megabytes_to_load, [folder / 'job']):.0f} MB")

        names = [f"{digest}/array-{i}" for digest in held[:IN_A_SHARD] for i in range(8)]
        save_file({name: np.zeros(8) for name in names}, shard)
        before = psutil.Process().memory_info().rss
        with timed("Opening a shard", MAX_OPEN, "shards"):
            _open = [MappedShard(shard) for _ in range(MAX_OPEN)]
        print(f"{MAX_OPEN} open: {(psutil.Process().memory_info().rss - before) / 1e6:.0f} MB")


if __name__ == "__main__":
    app()
