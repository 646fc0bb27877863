"""What `liptell forge` may be pointed at."""

from pathlib import Path

import pandas as pd

from liptell.datasets.manifest import (
    OPTIONAL,
    find_manifest,
    manifests_in,
    read_manifest,
    with_speakers,
)
from liptell.media.find import SUFFIXES, find_videos


def read_originals(path: Path) -> pd.DataFrame:
    """A manifest's rows or, for a video or a folder with no manifest, its videos taken as real."""
    if path.suffix.lower() in SUFFIXES or (path.is_dir() and not manifests_in(path)):
        files = [str(file) for file in find_videos([path])]
        table = pd.DataFrame({"path": files, "label": "real", **dict.fromkeys(OPTIONAL, "")})
    else:
        table = read_manifest(find_manifest(path))
    return with_speakers(table)
