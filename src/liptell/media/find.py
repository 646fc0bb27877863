"""The videos in folders."""

import os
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
        elif found := videos_in(path):
            files += [path / name for name in found]
        else:
            raise LiptellError(f"There are no videos in {path}.")
    return files


def videos_in(home: Path) -> list[str]:
    """Sorted, and relative to `home`. Links to folders are followed. Hidden files are not videos:
    on other systems' disks, macOS keeps a file's attributes beside it, as `._` and its name."""
    videos = []
    for folder, folders, names in os.walk(home, onerror=_raise, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith(".")]
        prefix = "".join(f"{part}/" for part in Path(folder).relative_to(home).parts)
        videos += [
            prefix + name
            for name in names
            if not name.startswith(".") and os.path.splitext(name)[1].lower() in SUFFIXES
        ]
    return sorted(videos)


def _raise(error: OSError) -> None:
    """`os.walk` would otherwise skip a folder that it may not read."""
    raise error
