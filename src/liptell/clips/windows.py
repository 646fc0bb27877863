"""Fixed-length excerpts of a clip, with picture and sound cut at the same instants."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from liptell.clips.clip import Clip, Span, ticks
from liptell.clips.label import Label
from liptell.clips.spec import SAMPLE_RATE, View


@dataclass(frozen=True)
class Window:
    """`length` frames from frame `start`, all taken from the frames `stretch`.

    A window that runs past the end of its stretch goes on from the stretch's beginning, in both
    streams at once. So a short clip fills a window with itself, never with black or silence.
    """

    view: View
    stretch: range
    start: int
    length: int

    @property
    def numbers(self) -> NDArray[np.int64]:
        steps = self.start - self.stretch.start + np.arange(self.length)
        return self.stretch.start + steps % len(self.stretch)

    @property
    def times(self) -> NDArray[np.float64]:
        """The middle of the time for which each frame is shown."""
        return (self.numbers + 0.5) / self.view.fps

    @property
    def frame_spans(self) -> list[Span]:
        return [(i / self.view.fps, (i + 1) / self.view.fps) for i in self.numbers.tolist()]

    @property
    def span(self) -> Span:
        end = min(self.start + self.length, self.stretch.stop)
        return self.start / self.view.fps, end / self.view.fps

    def video(self, clip: Clip) -> NDArray[np.uint8]:
        """(length, size, size, 3) RGB."""
        return clip.frames[self.view].decode(self.numbers)

    def audio(self, clip: Clip) -> NDArray[np.int16]:
        """(samples,): the sound that plays during each frame, joined."""
        step = round(SAMPLE_RATE / self.view.fps)
        return np.concatenate([clip.audio[i * step : (i + 1) * step] for i in self.numbers])


def stretches(spans: Iterable[Span], view: View) -> list[range]:
    """For each span, the run of frames that lie within it for as long as they are shown."""
    frame = 1 / view.fps
    runs = (ticks((start, end - frame + 1e-5), view.fps) for start, end in spans)
    return [run for run in runs if run]


def sliding_windows(spans: Iterable[Span], view: View, length: int, stride: int) -> list[Window]:
    """Windows that cover every stretch, the last one of each flush with its end."""
    windows = []
    for stretch in stretches(spans, view):
        last = max(stretch.start, stretch.stop - length)
        starts = [*range(stretch.start, last, stride), last]
        windows += [Window(view, stretch, start, length) for start in starts]
    return windows


def random_windows(
    clip: Clip, view: View, length: int, rng: np.random.Generator, count: int = 1, apart: int = 1
) -> list[Window]:
    """Windows of one stretch, with starts at least `apart` frames apart where it is long enough."""
    runs = stretches(clip.findings.spans, view)
    sizes = np.array([len(run) for run in runs])
    stretch = runs[rng.choice(len(runs), p=sizes / sizes.sum())]
    gaps = (count - 1) * apart
    room = len(stretch) - length - gaps
    if room < 0:  # these windows have to wrap round, so they may as well start anywhere
        room = max(len(stretch) - count * apart, 0)
    offsets = np.sort(rng.integers(room + 1, size=count)) + apart * np.arange(count)
    return [Window(view, stretch, stretch[offset % len(stretch)], length) for offset in offsets]


def labelled_window(
    clip: Clip, label: Label, view: View, length: int, rng: np.random.Generator
) -> Window:
    """A random window that, if the clip is fake only in places, takes in one of them."""
    if label.segments:
        frame = int(rng.uniform(*label.segments[rng.integers(len(label.segments))]) * view.fps)
        for stretch in stretches(clip.findings.spans, view):
            if frame in stretch and len(stretch) >= length:
                start = np.clip(frame - rng.integers(length), stretch.start, stretch.stop - length)
                return Window(view, stretch, int(start), length)
            if frame in stretch:
                return Window(view, stretch, stretch[rng.integers(len(stretch))], length)
    return random_windows(clip, view, length, rng)[0]
