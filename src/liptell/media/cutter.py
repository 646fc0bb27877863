"""Cutting crops along a track, which may still be growing."""

from collections import deque
from collections.abc import Iterable
from itertools import groupby

import numpy as np
import torch

from liptell.clips.clip import Frames, Span, compress, ticks
from liptell.clips.spec import ClipSpec, View
from liptell.clips.spool import Spool
from liptell.media.picture import Picture, crop
from liptell.media.track import KEYS_PER_SECOND, REACH, Track


def cut_views(
    pictures: Iterable[tuple[Span, Picture]], track: Track, spec: ClipSpec, device: torch.device
) -> dict[View, Frames]:
    cutters = {view: _Cutter(view, spec.jpeg_quality, track, device) for view in spec.views}
    for shown, picture in pictures:
        for cutter in cutters.values():
            cutter.offer(picture, shown)
            cutter.cut(before=len(track) - REACH - 1)
    return {view: cutter.finish() for view, cutter in cutters.items()}


class _Cutter:
    """Cuts one view's crops, holding pictures back only until the track around them is settled."""

    def __init__(
        self, view: View, jpeg_quality: int | None, track: Track, device: torch.device
    ) -> None:
        self._view = view
        self._jpeg_quality = jpeg_quality
        self._track = track
        self._device = device
        self._waiting: deque[Picture] = deque()
        self._data = Spool()
        self._sizes: list[int] = []

    def offer(self, picture: Picture, shown: Span) -> None:
        self._waiting.extend(picture for _ in ticks(shown, self._view.fps))

    def cut(self, before: int) -> None:
        """Cut the waiting frames of all of the track's intervals up to `before`."""
        while self._waiting and (interval := self._interval(len(self._sizes))) < before:
            batch: list[Picture] = []
            while self._waiting and self._interval(len(self._sizes) + len(batch)) == interval:
                batch.append(self._waiting.popleft())
            # Calls change their resolution as they go; only like pictures can be cut together.
            for _, alike in groupby(
                batch, lambda picture: (picture.size, picture.frame.format.name)
            ):
                crops = self._cut(interval, list(alike))
                self._data.append(b"".join(crops))
                self._sizes += map(len, crops)

    def finish(self) -> Frames:
        self.cut(before=len(self._track))
        return Frames(self._data, np.cumsum([0, *self._sizes], dtype=np.int64))

    def _interval(self, frame: int) -> int:
        return int(frame * KEYS_PER_SECOND / self._view.fps + 1e-6)

    def _cut(self, interval: int, pictures: list[Picture]) -> list[bytes]:
        if not self._track.holds(interval):
            return [b""] * len(pictures)
        times = (len(self._sizes) + np.arange(len(pictures))) / self._view.fps
        boxes = self._track.boxes(interval, times, self._view.region)
        crops = crop(pictures, boxes, (self._view.size, self._view.size), self._device)
        pixels = crops.round_().byte().permute(0, 2, 3, 1).contiguous().cpu().numpy()
        return [compress(picture, self._jpeg_quality) for picture in pixels]
