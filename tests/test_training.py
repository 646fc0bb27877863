from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch
from samples import noise_clip, tiny_config

from liptell.clips.label import Label
from liptell.core.errors import LiptellError
from liptell.detectors.avff.finetuning import Finetuning
from liptell.detectors.avff.pretraining import Pretraining
from liptell.family.config import Schedule
from liptell.family.contract import Phase
from liptell.training import loop
from liptell.training.batches import Batches, Examples
from liptell.training.loop import learning_rate, take_step, train
from liptell.training.validation import held_out_losses

SHORT = {"max_steps": 6, "batch_size": 2, "accumulate": 2, "validations": 2}
CONFIG = tiny_config(pretrain=SHORT, finetune=SHORT)
CLIPS = {str(i): noise_clip(CONFIG.input.view, i) for i in range(4)}
EXAMPLES = Examples(CLIPS, list(CLIPS), [Label(False), *[Label(True)] * 3])


class Line(Phase):
    """Fits one number to the labels."""

    def __init__(self, **schedule):
        super().__init__()
        self.schedule = Schedule(**{"epochs": 10, "batch_size": 4, "learning_rate": 0.1} | schedule)
        self.sampler = lambda _clip, label, _rng: lambda: {"fake": np.float32([label.fake])}
        self.level = torch.nn.Parameter(torch.zeros(()))

    def forward(self, batch):
        return {"loss": (batch["fake"] - self.level).square().mean()}


def run(build, checkpoint, seed=0, stop_at_batch=None):
    torch.manual_seed(seed)
    phase, calls = build(), Counter()

    def interrupt(module, _):
        calls[module.training] += 1
        if calls[True] == stop_at_batch:
            raise KeyboardInterrupt

    phase.register_forward_pre_hook(interrupt)
    progress = train(
        phase,
        EXAMPLES,
        lambda: held_out_losses(phase, EXAMPLES),
        seed=seed,
        checkpoint=checkpoint,
        log=print,
    )
    return progress, calls[True]


@pytest.mark.parametrize("build", [lambda: Pretraining(CONFIG), lambda: Finetuning(CONFIG, {})])
def test_resuming_is_exact(tmp_path, monkeypatch, build):
    whole, _ = run(build, tmp_path / "whole.pt")
    monkeypatch.setattr(loop, "CHECKPOINT_EVERY_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        run(build, tmp_path / "broken.pt", stop_at_batch=10)  # half-way through step 5
    resumed, batches = run(build, tmp_path / "broken.pt")
    assert batches == 4
    assert resumed.history == whole.history
    torch.testing.assert_close(resumed.best, whole.best, atol=0, rtol=0)
    assert run(build, tmp_path / "other.pt", seed=1)[0].history != whole.history


def test_training_stops_early_and_keeps_the_best_weights(tmp_path):
    phase, objectives, levels = Line(patience=2), iter([3, 1, 2, 1.5, 0]), []

    def validate():
        levels.append(phase.level.item())
        return {"objective": next(objectives)}

    progress = train(phase, EXAMPLES, validate, seed=0, checkpoint=tmp_path / "c.pt", log=print)
    assert progress.step == 4
    assert phase.level.item() == levels[1] != levels[3]
    assert not phase.training


def test_a_loss_that_is_not_finite_stops_training(tmp_path):
    phase = Line()
    phase.level.data.fill_(float("nan"))
    with pytest.raises(LiptellError, match="not finite at step 1"):
        train(phase, EXAMPLES, dict, seed=0, checkpoint=tmp_path / "c.pt", log=print)


@pytest.mark.parametrize("size", [1, 3, 8])
def test_classes_are_drawn_equally_often(size):
    batches = Batches(EXAMPLES, Line().sampler, size, seed=0)
    assert torch.cat([batches[i]["fake"] for i in range(10)]).mean() == 0.5


def test_an_augmenter_gets_real_clips_and_keeps_the_classes_balanced():
    asked = []

    def augmenter(real, donor, fake, _rng):
        asked.append(real is donor is CLIPS["0"])
        return real, Label(fake)

    examples = replace(EXAMPLES, augmenter=augmenter, augmented_share=0.25)
    batch = Batches(examples, Line().sampler, 400, seed=0)[0]
    assert batch["fake"].mean() == 0.5
    assert all(asked)
    assert 70 < len(asked) < 130


def test_accumulating_gives_the_gradient_of_the_whole_batch():
    labels = torch.tensor([0.1, 0.2, 0.3, 0.6])
    for parts in (1, 2):
        phase = Line(accumulate=parts)
        batches = [{"fake": part} for part in labels.chunk(parts)]
        take_step(phase, torch.optim.SGD(phase.parameters(), lr=1), batches, torch.device("cpu"))
        assert phase.level.item() == pytest.approx(2 * 0.3)


def test_the_learning_rate_warms_up_then_decays():
    rates = [learning_rate(Line(warmup=0.1).schedule, step, 100) for step in range(1, 101)]
    assert rates[:10] == pytest.approx(np.linspace(0.01, 0.1, 10))
    assert rates[10:] == sorted(rates[10:], reverse=True)
    assert 0 < rates[-1] < 1e-4
