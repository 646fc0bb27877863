"""Forges fakes from the real videos of every split, and reads them as any video is read."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from liptell.clips.clip import Clip
from liptell.clips.store import write_store
from liptell.core import layout
from liptell.core.progress import console, track
from liptell.core.settings import Params
from liptell.forge.videos import forge_videos
from liptell.media.pool import ReaderPool
from liptell.stages.configuration import clip_spec, family_configs


def run(params: Params) -> None:
    folder = layout.FORGED_TABLE.parent / "videos"
    table = forge_videos(pd.read_parquet(layout.SPLITS), folder, params.forge, params.seed)
    table["path"] = f"{folder}/" + table["path"]
    spec = clip_spec(params, *family_configs(params).values())
    kept: list[str] = []

    def clips(pool: ReaderPool) -> Iterator[tuple[str, Clip]]:
        outcomes = track(pool.read_all(map(Path, table["path"]), spec), "Preprocessing", len(table))
        for path, outcome in zip(table["path"], outcomes, strict=True):
            if isinstance(outcome, Clip) and not outcome.findings.reason:
                kept.append(path)
                yield path, outcome

    with ReaderPool(len(table)) as pool:
        write_store(layout.FORGED_CLIPS, spec, clips(pool))
    table[table["path"].isin(kept)].to_parquet(layout.FORGED_TABLE, index=False)
    console.print(
        f"Forged {len(table)} videos, real twins included, of which {len(kept)} are usable."
    )
