"""Opening a file as a video, and the limits on what is let in."""

import warnings
from contextlib import suppress
from pathlib import Path

import av
from av.codec.hwaccel import HWAccel
from av.container import InputContainer
from av.stream import Disposition
from av.video.codeccontext import VideoCodecContext

from liptell.core.errors import MediaError
from liptell.media import watchdog

MAX_BYTES = 512 * 10**9
"""An hour of 4K ProRes, the bulkiest format in common use, is about 400 GB."""
MAX_SECONDS = 2 * 3600
MAX_PIXELS = 8192 * 4320
# FFmpeg follows playlists to other files and to URLs, so only true containers are let in.
CONTAINERS = "mov,matroska,avi,mpegts,mpeg,flv,asf,ogg,mxf,wav,mp3,flac,aac"
OPTIONS = {
    "format_whitelist": CONTAINERS,
    "protocol_whitelist": "file",
    # Or a transport stream whose tracks are renumbered would be read only up to that point.
    "merge_pmt_versions": "1",
}
warnings.filterwarnings("ignore", ".*merge_pmt_versions", av.UnusedOptionWarning)  # in any other


def open_container(path: Path, hwaccel: HWAccel | None = None) -> InputContainer:
    try:
        if not path.is_file():
            raise MediaError("not_found", "there is no such file")
        if (size := path.stat().st_size) == 0:
            raise MediaError("empty", "the file is empty")
        if size > MAX_BYTES:
            raise MediaError("too_large", f"the file is larger than {MAX_BYTES // 10**9} GB")
        path.open("rb").close()  # FFmpeg reports a header that is cut off as an I/O error too
    except OSError as error:
        raise MediaError("inaccessible", f"the file cannot be read: {error.strerror}") from None
    try:
        return av.open(path, container_options=OPTIONS, hwaccel=hwaccel)
    except av.FFmpegError:
        message = "the file is not a video in a supported container, or its header is damaged"
        raise MediaError("unreadable", message) from None


def tracks(container: InputContainer, kind: str) -> list[av.VideoStream | av.AudioStream]:
    """The streams of a kind, first the one that a player would choose. Cover art is not video."""
    streams = [
        stream
        for stream in container.streams
        if isinstance(stream, av.VideoStream | av.AudioStream)
        and stream.type == kind
        and stream.cctx is not None
        and not stream.disposition & Disposition.attached_pic
    ]
    return sorted(streams, key=lambda stream: not stream.disposition & Disposition.default)


def check_pixels(picture: VideoCodecContext | av.VideoFrame) -> None:
    if picture.width * picture.height > MAX_PIXELS:
        raise MediaError("too_large", "the picture is larger than 8192x4320")


def check_seconds(seconds: float) -> None:
    if seconds > MAX_SECONDS:
        raise MediaError("too_long", f"the video is longer than {MAX_SECONDS // 3600} hours")


def check_length(path: Path, start: float) -> None:
    """Look for a packet past the limit, counted from `start`, without decoding any.

    Headers lie about the duration in both directions, so only timestamps can refuse a file.
    """
    with open_container(path) as container:
        streams = tracks(container, "video")[:1] + tracks(container, "audio")[:1]
        # A file that cannot seek is scanned from its start, and damage is for the decoder to find.
        with suppress(av.FFmpegError):
            container.seek(round((start + MAX_SECONDS) * av.time_base))
        with suppress(av.FFmpegError):
            for packet in container.demux(*streams):
                watchdog.feed()
                if packet.pts is not None and packet.time_base:
                    check_seconds(float(packet.pts * packet.time_base) - start)
