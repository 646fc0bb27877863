"""The videos in folders."""

from collections.abc import Iterable
from pathlib import Path

from liptell.core.errors import LiptellError

SUFFIXES = {
    *(".3gp", ".avi", ".flv", ".m2ts", ".m4a", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg"),
    *(".mts", ".mxf", ".ogv", ".qt", ".ts", ".vob", ".webm", ".wmv"),
}


def find_videos(paths: Iterable[Path]) -> list[Path]:
    """Files as they are given; for a folder, the files anywhere in it that are named as videos."""
    files = []
    for path in paths:
        if not path.is_dir():
            files.append(path)
        elif found := sorted(filter(_is_video, path.rglob("*"))):
            files += found
        else:
            raise LiptellError(f"There are no videos in {path}.")
    return files


def _is_video(path: Path) -> bool:
    # On other systems' disks, macOS keeps a file's attributes beside it, as `._` and its name.
    return path.suffix.lower() in SUFFIXES and not path.name.startswith("._") and not path.is_dir()
