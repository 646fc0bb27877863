"""One pass over a file, which yields its pictures and gathers its sound, both by timestamp."""

import math
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import cast

import av
import numpy as np
from av.container import InputContainer
from numpy.typing import NDArray

from liptell.clips.clip import Span
from liptell.core.errors import MediaError
from liptell.core.work import report
from liptell.media import watchdog
from liptell.media.container import (
    MAX_SECONDS,
    check_length,
    check_pixels,
    check_seconds,
    tracks,
)
from liptell.media.interlace import progressive
from liptell.media.nvdec import open_for_decoding
from liptell.media.picture import Orientation, Picture
from liptell.media.soundtrack import Soundtrack

MAX_THREADS = 16
MAX_SHORTFALL_SECONDS = 0.5
"""How much earlier than its header says a file may end without counting as damaged."""
CHECK_LENGTH_AT_SECONDS = 10
"""Most videos in data sets end before this, and are spared being opened a second time."""


@contextmanager
def open_recording(path: Path, threads: int) -> Iterator[Recording]:
    with watchdog.watching(), open_for_decoding(path) as container:
        try:
            yield Recording(path, container, threads)
        except av.FFmpegError as error:
            raise MediaError(
                "unsupported", f"its picture or sound cannot be converted: {error.strerror}"
            ) from None


class Recording:
    """Exhaust `pictures` first; `duration`, `damaged` and `audio` are known after that."""

    def __init__(self, path: Path, container: InputContainer, threads: int) -> None:
        self._path, self._container = path, container
        videos, audios = tracks(container, "video"), tracks(container, "audio")
        self._video, self._audio = next(iter(videos), None), next(iter(audios), None)
        self.has_other_tracks = max(len(videos), len(audios)) > 1
        self._streams = [stream for stream in (self._video, self._audio) if stream]
        if not self._streams:
            raise MediaError("unreadable", "the file has no video or audio that can be decoded")
        if isinstance(self._video, av.VideoStream):
            check_pixels(decoder := self._video.cctx)
            decoder.thread_type = "AUTO"
            # Each thread is a frame ahead, so more than there are cores keep decoding while a
            # face is being looked for.
            alone = threads == 1 or decoder.is_hwaccel
            decoder.thread_count = 1 if alone else min(4 * threads, MAX_THREADS)
        self._sound = Soundtrack()
        self._extent: dict[str, Span] = {}  # by kind of stream, on the file's own clock
        self._broken = False
        self._orientation = Orientation()
        self.file_bytes = path.stat().st_size
        self.codecs = {s.type: s.cctx.codec.canonical_name for s in self._streams}
        self.first_picture: av.VideoFrame | None = None
        self.first_sound: av.AudioFrame | None = None
        self.picture_count = 0

    def pictures(self) -> Iterator[tuple[Span, Picture]]:
        """Each picture with the time for which it is on screen, in seconds from the first."""
        stated = (self._container.duration or math.inf) / av.time_base  # good enough for progress
        aspect = float(getattr(self._video, "sample_aspect_ratio", None) or 1)
        held: tuple[float, Picture] | None = None
        for time, frame in progressive(self._video_frames()):
            report(time / stated)
            if held:
                yield (held[0], time), held[1]
            held = time, Picture(frame, aspect, self._orientation)
        if held:
            yield (held[0], self.duration), held[1]
        if not self._extent:
            raise MediaError("unreadable", "none of the file's video or audio could be decoded")

    @property
    def has_video(self) -> bool:
        return "video" in self._extent

    @property
    def duration(self) -> float:
        start, end = self._clock
        return end - start

    @property
    def damaged(self) -> bool:
        """Whether part of the file would not decode, or it ends before its header says."""
        stated = [
            float(s.duration * s.time_base) for s in self._streams if s.duration and s.time_base
        ]
        promised = max(stated, default=(self._container.duration or 0) / av.time_base)
        starts, ends = zip(*self._extent.values(), strict=True)
        # Matroska counts its duration from zero, wherever its first frame is.
        reached = max(ends) - (min(starts) if stated else min(0, *starts))
        return self._broken or bool(promised - reached > MAX_SHORTFALL_SECONDS)

    def audio(self) -> NDArray[np.int16]:
        """The sound that plays during the video, with zeros where the file has none."""
        return self._sound.finish(self._clock)

    @property
    def sound_overhang(self) -> float:
        """Seconds of sound that play before the first picture or after the last."""
        start, end = self._extent.get("audio", self._clock)
        return max(self._clock[0] - start, 0) + max(end - self._clock[1], 0)

    @property
    def _clock(self) -> Span:
        return self._extent["video" if self.has_video else "audio"]

    def _video_frames(self) -> Iterator[tuple[float, av.VideoFrame]]:
        """In order, with their seconds from the first. The sound is gathered on the way."""
        latest = -math.inf
        for time, frame in self._frames():
            if isinstance(frame, av.AudioFrame):
                self.first_sound = self.first_sound or frame
                self._sound.add(time, frame)
            elif time > latest:
                check_pixels(frame)  # the size can change on the way
                if not self.first_picture:
                    self.first_picture, self._orientation = frame, Orientation.of(frame)
                self.picture_count += 1
                latest = time
                yield time - self._extent["video"][0], frame

    def _frames(self) -> Iterator[tuple[float, av.VideoFrame | av.AudioFrame]]:
        latest: dict[str, float] = {}
        suspect = (self._container.duration or 0) / av.time_base > MAX_SECONDS
        check_at: float = 0 if suspect else CHECK_LENGTH_AT_SECONDS
        for frame in self._decode():
            if isinstance(frame, av.AudioFrame):
                kind, length = "audio", frame.samples / frame.sample_rate
            else:
                kind, length = "video", float(frame.duration * (frame.time_base or 0)) or 0.04
            start, end = self._extent.get(kind, (frame.time or 0.0,) * 2)
            time = end if frame.time is None else frame.time
            check_seconds(time + length - start)
            if time - start >= check_at:
                check_length(self._path, start)
                check_at = math.inf
            # A clock that starts again, as in files joined end to end, would hide what follows.
            self._broken |= (
                frame.is_corrupt or time < latest.get(kind, time) - MAX_SHORTFALL_SECONDS
            )
            latest[kind] = time
            self._extent[kind] = start, max(time + length, end)
            yield time, frame

    def _decode(self) -> Iterator[av.VideoFrame | av.AudioFrame]:
        # AVI stores no presentation times, and FFmpeg's guesses are out of order with B-frames.
        # Its frames are shown at their packets' times, in the order in which they are decoded.
        slots: deque[int] = deque()
        in_turn = self._container.format.name == "avi"
        try:
            for packet in self._container.demux(*self._streams):
                watchdog.feed()
                kind = packet.stream and packet.stream.type
                # The half packet at the end of a file that was cut off. Its error would take along
                # the frames that other threads hold. A transport stream marks mere joins so too.
                if packet.is_corrupt and self._container.format.name != "mpegts":
                    self._broken = True
                    continue
                if in_turn and kind == "video" and packet.size and packet.dts is not None:
                    slots.append(packet.dts)
                try:
                    for frame in cast("list[av.VideoFrame | av.AudioFrame]", packet.decode()):
                        if slots and isinstance(frame, av.VideoFrame):
                            frame.pts = slots.popleft()
                        yield frame
                except av.FFmpegError:
                    # Before its first good frame a stream may only be waiting for a key frame.
                    self._broken |= kind in self._extent
        except av.FFmpegError:
            self._broken = True
