"""One pass over a file, which yields its pictures and gathers its sound, both by timestamp."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import cast

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition, Stream
from numpy.typing import NDArray

from liptell.clips.clip import Span
from liptell.clips.spec import SAMPLE_RATE
from liptell.core.errors import MediaError
from liptell.media.picture import Picture
from liptell.media.soundtrack import Soundtrack

MAX_SECONDS = 2 * 3600
MAX_PIXELS = 8192 * 4320
# FFmpeg follows playlists to other files and to URLs, so only true containers are let in.
CONTAINERS = "mov,matroska,avi,mpegts,mpeg,flv,asf,ogg,mxf,wav,mp3,flac,aac"
MAX_SHORTFALL_SECONDS = 0.5
"""How much earlier than its header says a file may end without counting as damaged."""


@contextmanager
def open_recording(path: Path, threads: int) -> Iterator["Recording"]:
    if not path.is_file():
        raise MediaError("not_found", "there is no such file")
    if path.stat().st_size == 0:
        raise MediaError("empty", "the file is empty")
    try:
        container = av.open(
            f"file:{path}",
            container_options={"format_whitelist": CONTAINERS, "protocol_whitelist": "file"},
            metadata_errors="replace",
        )
    except OSError as error:
        raise MediaError("unreadable", f"the file cannot be read: {error.strerror}") from None
    except av.FFmpegError:
        message = "the file is not a video in a supported container, or its header is damaged"
        raise MediaError("unreadable", message) from None
    with container:
        try:
            yield Recording(container, threads)
        except av.FFmpegError as error:
            raise MediaError(
                "unsupported", f"its picture or sound cannot be converted: {error.strerror}"
            ) from None


class Recording:
    """Exhaust `pictures` first; `duration`, `damaged` and `audio` are known after that."""

    def __init__(self, container: InputContainer, threads: int) -> None:
        self._container = container
        videos, audios = _tracks(container, "video"), _tracks(container, "audio")
        self._video, self._audio = next(iter(videos), None), next(iter(audios), None)
        self.has_other_tracks = max(len(videos), len(audios)) > 1
        self._streams = [stream for stream in (self._video, self._audio) if stream]
        if not self._streams:
            raise MediaError("unreadable", "the file has no video or audio that can be decoded")
        if isinstance(self._video, av.VideoStream):
            if self._video.width * self._video.height > MAX_PIXELS:
                raise MediaError("too_large", "the picture is larger than 8192x4320")
            self._video.thread_type = "AUTO"
            self._video.thread_count = threads
        self._sound = Soundtrack()
        self._extent: dict[str, Span] = {}  # by kind of stream, on the file's own clock
        self._broken = False
        self.file_bytes = container.size
        self.codecs = {s.type: s.codec_context.codec.canonical_name for s in self._streams}
        self.first_picture: av.VideoFrame | None = None
        self.first_sound: av.AudioFrame | None = None
        self.picture_count = 0

    def pictures(self) -> Iterator[tuple[Span, Picture]]:
        """Each picture with the time for which it is on screen, in seconds from the first."""
        aspect = float(getattr(self._video, "sample_aspect_ratio", None) or 1)
        held: tuple[float, Picture] | None = None
        for time, frame in self._frames():
            if isinstance(frame, av.AudioFrame):
                self.first_sound = self.first_sound or frame
                self._sound.add(time, frame)
                continue
            time -= self._extent["video"][0]
            if held and time <= held[0]:
                continue
            if held:
                yield (held[0], time), held[1]
            self.first_picture = self.first_picture or frame
            self.picture_count += 1
            held = time, Picture(frame, aspect)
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
        samples = self._sound.finish()
        track = np.zeros(round(self.duration * SAMPLE_RATE), np.int16)
        if len(samples):
            delay = round((self._extent["audio"][0] - self._clock[0]) * SAMPLE_RATE)
            target, source = track[max(delay, 0) :], samples[max(-delay, 0) :]
            target[: len(source)] = source[: len(target)]
        return track

    @property
    def sound_overhang(self) -> float:
        """Seconds of sound that play before the first picture or after the last."""
        start, end = self._extent.get("audio", self._clock)
        return max(self._clock[0] - start, 0) + max(end - self._clock[1], 0)

    @property
    def _clock(self) -> Span:
        return self._extent["video" if self.has_video else "audio"]

    def _frames(self) -> Iterator[tuple[float, av.VideoFrame | av.AudioFrame]]:
        latest: dict[str, float] = {}
        for frame in self._decode():
            if isinstance(frame, av.AudioFrame):
                kind, length = "audio", frame.samples / frame.sample_rate
            else:
                kind, length = "video", float(frame.duration * (frame.time_base or 0)) or 0.04
            start, end = self._extent.get(kind, (frame.time or 0.0,) * 2)
            time = end if frame.time is None else frame.time
            # By timestamps, since headers lie about duration in both directions.
            if time + length - start > MAX_SECONDS:
                raise MediaError(
                    "too_long", f"the video is longer than {MAX_SECONDS // 3600} hours"
                )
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
            for packet in self._container.demux(self._streams):
                if (
                    in_turn
                    and packet.stream.type == "video"
                    and packet.size
                    and packet.dts is not None
                ):
                    slots.append(packet.dts)
                try:
                    for frame in cast("list[av.VideoFrame | av.AudioFrame]", packet.decode()):
                        if slots and isinstance(frame, av.VideoFrame):
                            frame.pts = slots.popleft()
                        yield frame
                except av.FFmpegError:
                    # Before its first good frame a stream may only be waiting for a key frame.
                    self._broken |= packet.stream.type in self._extent
        except av.FFmpegError:
            self._broken = True


def _tracks(container: InputContainer, kind: str) -> list[Stream]:
    """The streams of a kind, first the one that a player would choose. Cover art is not video."""
    streams = [
        stream
        for stream in container.streams
        if stream.type == kind
        and stream.codec_context is not None
        and not stream.disposition & Disposition.attached_pic
    ]
    return sorted(streams, key=lambda stream: not stream.disposition & Disposition.default)
