"""A phase's training, in this process or on several."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch

from liptell.core.progress import console
from liptell.core.settings import Torchrun
from liptell.family.contract import Phase
from liptell.nn.device import best_device
from liptell.training.batches import Examples
from liptell.training.checkpoint import Progress
from liptell.training.loop import train
from liptell.training.torchrun import Log, on_every_rank


@dataclass(frozen=True)
class Job[P: Phase]:
    """All that a rank needs. It pickles, so tables are read and weighed once, not by each rank."""

    build: Callable[[], P]
    examples: Examples
    validate: Callable[[P], dict[str, float]]
    seed: int

    def run(self, settings: Torchrun, folder: Path, log: Log) -> tuple[P, Progress]:
        """The phase, with its best weights. It goes on from the checkpoint in `folder`, if any."""
        checkpoint = folder / "state.pt"
        if settings.ranks == 1:
            if (gpus := torch.cuda.device_count()) > 1:
                console.print(f"Training on 1 of {gpus} GPUs. `torchrun.processes` sets how many.")
            return self._train(checkpoint, log)
        console.print(f"Training on {settings.ranks} processes.")
        on_every_rank(partial(self._train, checkpoint), settings, folder / "torchrun", log)
        phase, progress = self.build(), Progress.read(checkpoint)
        phase.load_state_dict(progress.best)
        return phase.to(best_device()).eval(), progress

    def _train(self, checkpoint: Path, log: Log) -> tuple[P, Progress]:
        torch.manual_seed(self.seed)
        phase = self.build()
        validate = partial(self.validate, phase)
        return phase, train(
            phase, self.examples, validate, seed=self.seed, checkpoint=checkpoint, log=log
        )
