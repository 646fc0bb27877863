"""What a competent user would write from stock parts. liptell does not depend on these packages."""

from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import Any
from unittest.mock import patch

import av
import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from liptell.clips.spec import SAMPLE_RATE, View
from liptell.media.faces import smallest_face
from liptell.media.mtcnn import SHA256, checked_weights
from liptell.nn.device import best_device

PACKAGES = ("decord", "pytorchvideo")


def read_video(
    path: Path, view: View, tuned: bool = False
) -> tuple[NDArray[np.int16], NDArray[np.uint8]]:
    """The sound; and from decord's frames, the face that MTCNN finds in each.

    If `tuned`, it looks for no smaller faces than liptell does.
    """
    import decord

    reader = decord.VideoReader(str(path))
    numbers = np.arange(0, len(reader), reader.get_avg_fps() / view.fps).astype(int)
    crops = []
    for frame in reader.get_batch(numbers).asnumpy():
        boxes, _ = _mtcnn(smallest_face(*frame.shape[:2]) if tuned else 20).detect(frame)
        left, top, right, bottom = (0, 0, -1, -1) if boxes is None else boxes[0].clip(0).astype(int)
        crops.append(cv2.resize(frame[top:bottom, left:right], (view.size, view.size)))
    with av.open(path) as container:
        resample = av.AudioResampler("s16", "mono", SAMPLE_RATE).resample
        sound = [x.to_ndarray()[0] for frame in container.decode(audio=0) for x in resample(frame)]
    return np.concatenate(sound).astype(np.int16), np.array(crops, np.uint8)


@cache
def _mtcnn(min_face_size: float) -> Any:
    from facenet_pytorch import MTCNN

    weights = {name: checked_weights(name) for name in SHA256}
    with patch("torch.load", lambda path: weights[Path(path).stem]):  # torch refuses their format
        return MTCNN(min_face_size=min_face_size, device=best_device())


class StockX3d(nn.Module):
    """pytorchvideo's X3D-M, in the place of ours."""

    width = 2048

    def __init__(self, frames: int, size: int) -> None:
        super().__init__()
        with patch("torch.jit.script", lambda function: function, create=True):  # gone from torch
            from pytorchvideo.models.x3d import create_x3d

        *body, head = create_x3d(input_clip_length=frames, input_crop_size=size).blocks
        self.layers = nn.Sequential(*body, head.pool)

    def forward(self, video: Tensor, _per_frame: bool) -> Tensor:
        pixels = ((video / 255 - 0.45) / 0.225).permute(0, 4, 1, 2, 3).contiguous()
        features: Tensor = self.layers(pixels).flatten(2).mT
        return features


def training_step(
    loss: Callable[[], Tensor], parameters: Iterable[nn.Parameter]
) -> Callable[[], None]:
    optimizer = torch.optim.AdamW(parameters, lr=1e-4)

    def step() -> None:
        loss().backward()
        optimizer.step()
        optimizer.zero_grad()

    return step
