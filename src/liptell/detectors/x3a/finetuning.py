"""Both streams train side by side, each on its own label. They share no weights."""

from functools import partial

import numpy as np
from torch import Tensor

from liptell.clips.clip import Clip
from liptell.clips.label import Label
from liptell.clips.windows import labelled_window
from liptell.detectors.x3a.config import Config, Input
from liptell.detectors.x3a.model import Model, spaced_frames
from liptell.family.contract import Example, FinetuningPhase
from liptell.family.losses import stream_loss
from liptell.nn.augment import augment_audio, augment_video
from liptell.nn.ranks import gathered


def one_example(shape: Input, clip: Clip, label: Label, rng: np.random.Generator) -> Example:
    """Frames and sound, with targets for each frame or, for `whole`, one for them all."""
    whole = shape.sampling == "whole"
    length = round(shape.audio_seconds * shape.fps) if whole else shape.frames
    window = labelled_window(clip, label, shape.view, length, rng)
    targets = label.targets(window.times)
    if whole:  # the window was drawn to hold a fake moment, if there is one
        targets = targets[[label.fake_at(window.times).argmax()]]
    numbers = spaced_frames(clip, shape) if whole else window.numbers
    return lambda: {
        "video": clip.frames[shape.view].decode(numbers)[None],
        "audio": window.audio(clip)[None],
        "targets": targets[None],
    }


class Finetuning(FinetuningPhase):
    network: Model

    def __init__(self, config: Config, learned: dict[str, Tensor]) -> None:
        super().__init__()
        self.schedule = config.finetune
        self.sampler = partial(one_example, config.input)
        self.network = Model(config)
        if source := config.backbone.video_weights:
            self.network.x3d.load_published(source)
        if source := config.backbone.audio_weights:
            self.network.aasist.load_published(source)

    def forward(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        video, _ = self.network.judge_video(augment_video(batch["video"]))
        audio, _ = self.network.judge_audio(augment_audio(batch["audio"]))
        # AASIST has one logit for the window, so it learns the share of the window that is fake.
        audio = audio[:, None].expand_as(video)
        return {"loss": stream_loss(*map(gathered, (video, audio, batch["targets"])))}
