"""Stage 2: the whole network learns real from fake, one random window of a video at a time."""

from functools import partial

import numpy as np
from torch import Tensor
from torch.nn import functional

from liptell.clips.clip import Clip
from liptell.clips.label import Label
from liptell.clips.windows import labelled_window
from liptell.detectors.avff.backbone import cut
from liptell.detectors.avff.config import Config, Input
from liptell.detectors.avff.model import Model
from liptell.detectors.avff.published import start_from_published
from liptell.family.contract import Example, FinetuningPhase
from liptell.nn.augment import augment_audio, augment_video


def one_window(shape: Input, clip: Clip, label: Label, rng: np.random.Generator) -> Example:
    window = labelled_window(clip, label, shape.view, shape.frames, rng)
    fake = np.array([label.fake_at(window.times).any()], np.int64)
    return lambda: cut(clip, [window]) | {"fake": fake}


class Finetuning(FinetuningPhase):
    network: Model

    def __init__(self, config: Config, learned: dict[str, Tensor]) -> None:
        super().__init__()
        self.schedule = config.finetune
        self.sampler = partial(one_window, config.input)
        self.network = Model(config)
        if learned:
            self.network.backbone.load_state_dict(learned)
        else:
            start_from_published(self.network.backbone, config)

    def forward(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        audio, video = augment_audio(batch["audio"]), augment_video(batch["video"])
        logits = self.network(*self.network.backbone.patches(audio, video))
        return {"loss": functional.cross_entropy(logits.float(), batch["fake"])}
