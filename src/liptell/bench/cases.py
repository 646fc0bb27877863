"""The work that is timed, at the `paper` preset's sizes and with random weights."""

import copy
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from liptell.bench import baselines
from liptell.bench.footage import SECONDS, Footage, decode_only
from liptell.bench.timing import Action, Case, arithmetic_seconds, best_seconds
from liptell.bundle import Precision
from liptell.clips.clip import Clip
from liptell.clips.label import Label
from liptell.clips.spec import ClipSpec
from liptell.clips.windows import sliding_windows
from liptell.family.config import FamilyConfig
from liptell.family.contract import GPU_BATCHES
from liptell.family.lookup import family_class
from liptell.inference.ensemble import examine
from liptell.inference.runtime import accelerate, available
from liptell.media.read import read_clip
from liptell.nn.device import best_device, on_device
from liptell.training.batches import Batches, Examples
from liptell.training.loop import prepared, take_step

NAMES = (
    "avff_window",
    "x3a_video",
    "preprocess_small",
    "preprocess_hd",
    "avff_video",
    "avff_train",
    "x3a_train",
)


class Cases:
    """A method for each of `NAMES`."""

    def __init__(self, configs: Mapping[str, Any], footage: Footage, precision: Precision) -> None:
        self._configs, self._footage, self._device = configs, footage, best_device()
        self._precision = available(precision, self._device)

    def avff_window(self) -> Case:
        plain, fast = self._avff
        clip, shape = self._clip("avff"), plain.config.input
        window = sliding_windows(clip.findings.spans, shape.view, shape.frames, shape.frames)[0]
        inputs = [self._tensor(x)[None] for x in (window.audio(clip), window.video(clip))]
        baseline = _inferring(plain.judge, *inputs)
        return Case(
            _inferring(fast.judge, *inputs),
            baseline,
            arithmetic_seconds(baseline, self._precision),
            self._autocast(baseline),
        )

    def x3a_video(self) -> Case:
        plain, fast = self._networks("x3a")
        plain.x3d = self._stock_x3d().eval()
        clip = self._clip("x3a")
        baseline = partial(examine, plain, clip)
        # Convolutions never run in int8.
        limit = arithmetic_seconds(baseline, "fp32" if self._precision == "fp32" else "bf16")
        return Case(partial(examine, fast, clip), baseline, limit, self._autocast(baseline))

    def preprocess_small(self) -> Case:
        return self._preprocess(self._footage.video(360, 288, 3))

    def preprocess_hd(self) -> Case:
        return self._preprocess(*(self._footage.video(16 * h // 9, h, 4) for h in (720, 1080)))

    def avff_video(self) -> Case:
        (plain, fast), path = self._avff, self._footage.video(1280, 720, SECONDS)
        shape, spec = plain.config.input, self._spec("avff")
        stride, samples = shape.frames // 8, shape.samples(shape.frames)
        spans = read_clip(path, spec).findings.spans  # the baseline scores no more than we do
        count = len(sliding_windows(spans, shape.view, shape.frames, stride))

        @torch.inference_mode()
        def baseline() -> float:
            audio, video = (
                self._tensor(np.asarray(x)) for x in baselines.read_video(path, shape.view)
            )
            windows = zip(
                audio.unfold(0, samples, shape.samples(stride)),
                video.unfold(0, shape.frames, stride).movedim(-1, 1),
                strict=False,
            )
            logits = [plain.judge(a[None], v[None])[0] for a, v in islice(windows, count)]
            return float(torch.cat(logits).mean())

        baselines.read_video(path, shape.view)  # which loads MTCNN
        limit = count * self.avff_window().limit_s + best_seconds(partial(decode_only, path))
        return Case(lambda: examine(fast, read_clip(path, spec)), baseline, limit)

    def avff_train(self) -> Case:
        return self._train("avff", 2, lambda _: None)

    def x3a_train(self) -> Case:
        return self._train("x3a", 1, lambda network: setattr(network, "x3d", self._stock_x3d()))

    def _preprocess(self, *paths: Path) -> Case:
        spec = self._spec("avff")
        return Case(
            lambda: [read_clip(path, spec) for path in paths],
            lambda: [baselines.read_video(path, spec.views[0]) for path in paths],
            best_seconds(lambda: [*map(decode_only, paths)]),
            lambda: [baselines.read_video(path, spec.views[0], tuned=True) for path in paths],
        )

    def _train(self, family: str, batch_size: int, make_stock: Callable[[Any], None]) -> Case:
        """A step of fine-tuning. A CPU gets the least batch that trains."""
        config: FamilyConfig = self._configs[family]
        size = batch_size * (GPU_BATCHES if self._device.type == "cuda" else 1)
        ours = family_class(family, "finetuning")(config, {}).to(self._device)
        make_stock((stock := copy.deepcopy(ours).train()).network)
        examples = Examples({"": self._clip(family)}, ["", ""], [Label(False), Label(True)])
        batch = {
            k: v.to(self._device) for k, v in Batches(examples, ours.sampler, size, 0)[0].items()
        }
        precision = available("bf16", self._device)
        frozen = copy.deepcopy(ours).requires_grad_(False)
        forward = arithmetic_seconds(_inferring(frozen, batch), precision)
        baseline = baselines.training_step(lambda: stock(batch)["loss"], stock.parameters())
        baseline()  # the first step also makes the optimiser's state
        optimizer = prepared(ours, self._device).optimizer()
        return Case(
            partial(take_step, ours, optimizer, [batch], self._device),
            baseline,
            3 * forward,  # the backward pass costs twice as much again
        )

    @cached_property
    def _avff(self) -> tuple[Any, Any]:
        return self._networks("avff")

    def _networks(self, family: str) -> tuple[Any, Any]:
        torch.manual_seed(0)
        plain = family_class(family, "model")(self._configs[family]).to(self._device).eval()
        accelerate(fast := copy.deepcopy(plain), self._precision)
        return plain.requires_grad_(False), fast

    def _stock_x3d(self) -> baselines.StockX3d:
        shape = self._configs["x3a"].input
        return baselines.StockX3d(shape.frames, shape.size).to(self._device)

    def _spec(self, family: str) -> ClipSpec:
        return ClipSpec(views=(self._configs[family].input.view,), jpeg_quality=90)

    def _clip(self, family: str) -> Clip:
        return read_clip(self._footage.video(360, 288, SECONDS), self._spec(family))

    def _tensor(self, array: NDArray[Any]) -> Tensor:
        return on_device(array, self._device)

    def _autocast(self, action: Action) -> Action | None:
        if available("bf16", self._device) != "bf16":
            return None
        wrapped: Action = torch.autocast(self._device.type, torch.bfloat16)(action)
        return wrapped


def _inferring(function: Callable[..., object], *inputs: object) -> Action:
    return torch.inference_mode()(lambda: function(*inputs))
