"""Making whole pictures of interlaced ones, in which whatever moves has the teeth of a comb."""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, groupby
from typing import cast

import av
from av.filter import Graph

Timed = tuple[float, av.VideoFrame]


def progressive(frames: Iterable[Timed]) -> Iterator[Timed]:
    """One frame for each that comes in. Those not marked as interlaced pass untouched."""
    for (interlaced, *_), alike in groupby(frames, lambda timed: _layout(timed[1])):
        if interlaced:
            yield from _deinterlaced(alike)
        else:
            yield from alike


def _layout(frame: av.VideoFrame) -> tuple[bool, int, int, str]:
    return frame.interlaced_frame, frame.width, frame.height, frame.format.name


def _deinterlaced(frames: Iterator[Timed]) -> Iterator[Timed]:
    """FFmpeg's bwdif keeps both fields where nothing moves, so a face stays as sharp as it was."""
    time, first = next(frames)
    graph, times = Graph(), deque[float]()
    source = graph.add_buffer(
        width=first.width, height=first.height, format=first.format, time_base=first.time_base
    )
    graph.link_nodes(source, graph.add("bwdif", "send_frame"), graph.add("buffersink")).configure()
    for timed in chain([(time, first)], frames, [None]):
        if timed:
            times.append(timed[0])
        graph.vpush(timed and timed[1])
        with suppress(av.BlockingIOError, av.EOFError):  # the filter runs a frame behind
            while True:
                frame = cast("av.VideoFrame", graph.pull())
                yield times.popleft(), frame
