"""Training the probe's heads on the stored features."""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import chain, islice

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from liptell.clips.clip import Clip
from liptell.clips.label import STREAMS, Label
from liptell.clips.windows import labelled_window
from liptell.detectors.probe.config import Config, Input
from liptell.detectors.probe.model import OFF, Model, feature_name
from liptell.family.contract import Example, FinetuningPhase
from liptell.family.losses import stream_loss
from liptell.nn.ranks import alone, gathered

WINDOW_FRAMES = 32
SOLVED_ON = 6000
"""Windows that the linear probes are solved on."""
WORN_SHARE = 2 / 3
SYNC_TEMPERATURE = 0.1
OFFSETS = (-5.0, -3.0, -1.0)
"""All negative, since the losses weigh the few fake frames as much as all the others."""
MARGIN = 0.05
"""Little data cannot train the temporal heads well. So the change heads start at the lowest offset
and the synchrony head off, and only this gain in validation's log loss turns them up."""


def one_window(shape: Input, clip: Clip, label: Label, rng: np.random.Generator) -> Example:
    window = labelled_window(clip, label, shape.view, WINDOW_FRAMES, rng)
    fake, targets = label.fake_at(window.times), label.targets(window.times)
    # A worn real face is still real. A worn fake may have lost what gave it away.
    worn = (targets[:, 0] == 0).all() and not label.forged and rng.random() < WORN_SHARE
    wear = rng.choice(clip.features[feature_name("wear")]) if worn else 0

    def read() -> dict[str, NDArray[np.generic]]:
        names = (*STREAMS, "texture", "lips", "spectrum")
        example = {name: clip.features[feature_name(name)][window.numbers] for name in names}
        facts = {
            "video": example["video"].mean(0, np.float32, keepdims=True) + wear,
            "targets": targets,
            "genuine": ~fake,
            "mismatched": fake & label.mismatched,
        }
        return {name: array[None] for name, array in (example | facts).items()}

    return read


class Finetuning(FinetuningPhase):
    network: Model

    def __init__(self, config: Config, learned: dict[str, Tensor]) -> None:
        super().__init__()
        self.schedule, self.ridge = config.finetune, config.heads.ridge
        self.sampler = partial(one_window, config.input)
        self.network = Model(config)
        self.network.load_frozen()

    def begin(self, batches: Iterable[dict[str, Tensor]]) -> None:
        network, batches = self.network, iter(batches)
        first = list(islice(batches, 16))
        network.standard_voice.fit(torch.cat([batch["audio"] for batch in first]))
        textures = torch.cat([batch["texture"] for batch in first]).mT
        network.video_change.standardise.fit(network.video_change.departure(textures))
        rows = []
        for batch in islice(chain(first, batches), SOLVED_ON // self.schedule.batch_size + 1):
            # A window that is only partly fake is for the change heads.
            alike = batch["genuine"].all(1) | ~batch["genuine"].any(1)
            means = [batch[stream].float().mean(1)[alike] for stream in STREAMS]
            rows.append([*means, batch["targets"][alike, 0]])
        self._solve_probes(*map(torch.cat, zip(*rows, strict=True)))

    def _solve_probes(self, video: Tensor, audio: Tensor, targets: Tensor) -> None:
        """Logistic regression, to convergence. Stochastic steps leave it measurably worse."""
        probes, inputs = [self.network.probe(stream) for stream in STREAMS], []
        for probe, means in zip(probes, (video, audio), strict=True):
            probe.standardise.fit(means)
            inputs.append(probe.standardise(means))
        lines = [x.new_zeros(x.shape[1] + 1).requires_grad_() for x in inputs]
        solver = torch.optim.LBFGS(lines, max_iter=200, line_search_fn="strong_wolfe")

        def loss() -> float:
            solver.zero_grad()
            v, a = (x @ line[1:] + 10 * line[0] for x, line in zip(inputs, lines, strict=True))
            # The bias's small share keeps it finite for a stream that is never fake for long.
            penalty = sum(self.ridge * x[1:].square().sum() + 1e-4 * x[0] ** 2 for x in lines)
            (total := stream_loss(v, a, targets) + penalty).backward()
            return float(total.detach())

        solver.step(loss)
        for probe, line in zip(probes, lines, strict=True):
            # The bias was scaled up to keep pace with the weights, which act all together.
            probe.linear.load_state_dict({"weight": line[None, 1:], "bias": 10 * line[:1]})

    def forward(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        network, targets = self.network, batch["targets"]
        video = network.video_change(batch["texture"].mT)
        audio = network.audio_change(network.voice(batch["audio"]).mT)
        # A window that is fake throughout has no change in it, and shows what else can happen.
        throughout = ~batch["genuine"].any(1) & ~batch["mismatched"].any(1)
        targets = torch.where(
            throughout[:, None, None], targets.new_tensor([0, 0, torch.nan]), targets
        )
        change, sync = stream_loss(*map(gathered, (video, audio, targets))), self._sync_loss(batch)
        return {"change": change, "sync": sync, "loss": change + sync}

    def _sync_loss(self, batch: dict[str, Tensor]) -> Tensor:
        """A genuine frame should match its own sound and no other, and the judge should see it."""
        head, spectrum = self.network.sync, batch["spectrum"].float().mT
        lips, sound = head.lips(batch["lips"].mT), head.sound(spectrum)
        with_labels = lips, sound, spectrum, batch["genuine"], batch["mismatched"]
        lips, sound, spectrum, genuine, mismatched = map(gathered, with_labels)
        matches = lips.mT.flatten(0, 1) @ sound.mT.flatten(0, 1).T / SYNC_TEMPERATURE
        surprise = -matches.float().log_softmax(1).diagonal().view_as(genuine)

        # Labelled mismatches are few, so more are made: a word's sound from another moment.
        half, frames = len(genuine) // 2 + 1, torch.arange(WINDOW_FRAMES, device=lips.device)
        start, length = (
            torch.randint(3, high, (len(genuine), 1), device=lips.device)[:half]
            for high in (WINDOW_FRAMES - 8, 9)
        )
        word = (frames >= start) & (frames < start + length)
        elsewhere = spectrum[:half].roll(int(torch.randint(5, WINDOW_FRAMES - 5, ())), -1)
        with alone():
            dubbed = head.sound(torch.where(word[:, None], elsewhere, spectrum[:half]))
            given, made = head(lips, sound), head(lips[:half], dubbed)
        return (
            _mean(surprise, genuine)
            + _mean(functional.softplus(given), genuine)
            + _mean(functional.softplus(-given), mismatched) / 2
            + _mean(functional.softplus(made), genuine[:half] & ~word) / 2
            + _mean(functional.softplus(-made), word) / 2
        )

    def parameter_groups(self) -> list[list[torch.nn.Parameter]]:
        named = list(self.named_parameters())
        return [[p for name, p in named if (".sync." in name) == sync] for sync in (False, True)]

    def adapt(self, loss: Callable[[], float]) -> None:
        def choose(offset: Tensor, cautious: float) -> None:
            def cost(value: float) -> float:
                offset.fill_(value)
                return loss() + MARGIN * (value != cautious)

            offset.fill_(min({cautious, *OFFSETS}, key=cost))

        self.network.sync_offset.fill_(OFF)
        choose(self.network.change_offset, OFFSETS[0])
        choose(self.network.sync_offset, OFF)


def _mean(values: Tensor, where: Tensor) -> Tensor:
    return (values * where).sum() / where.sum().clamp(min=1)
