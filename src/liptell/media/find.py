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
        elif found := sorted(
            f for f in path.rglob("*") if f.suffix.lower() in SUFFIXES and not f.is_dir()
        ):
            files += found
        else:
            raise LiptellError(f"There are no videos in {path}.")
    return files
