"""Forges fakes from the real videos of every split, and reads them as any video is read."""

import json
from collections.abc import Iterator

import numpy as np
import pandas as pd

from liptell.clips.shards import Shards
from liptell.clips.store import stored_findings
from liptell.clips.update import Outcome, stamp, update_shards
from liptell.core import layout
from liptell.core.errors import LiptellError, MediaError
from liptell.core.files import digest
from liptell.core.progress import console
from liptell.core.settings import Params
from liptell.datasets.manifest import USE
from liptell.datasets.splits import HELD_OUT, among
from liptell.forge.jobs import ORIGINALS, Job, Rows, plan_jobs
from liptell.forge.videos import forged_table, run_jobs
from liptell.media.pool import ReaderPool
from liptell.stages.configuration import clip_spec, family_configs
from liptell.stages.failures import failures
from liptell.stages.reading import contents, update_clips

FORGED_FROM = ("train", *HELD_OUT)
HOME = layout.FORGED_TABLE.parent
VIDEOS, RECORDS = HOME / "videos", HOME / "jobs"


def run(params: Params) -> None:
    splits, failed = pd.read_parquet(layout.SPLITS), failures().index
    splits = splits[splits["split"].isin(FORGED_FROM) & ~among(splits["path"], failed)]
    jobs = plan_jobs(splits[splits[USE] != "test"], params.forge, params.seed)
    plan = digest(layout.PLAN / "forge.json")
    spec = clip_spec(params, *family_configs(params).values())
    with ReaderPool() as pool:
        table = forged_table(splits, _update_videos(jobs, plan, pool))
        table["path"] = f"{VIDEOS}/" + table["path"]
        update_clips(layout.FORGED_CLIPS, list(table["path"]), spec, plan, pool)
    clips = Shards(layout.FORGED_CLIPS).skim("findings")
    kept = [path for path, arrays in clips.items() if not stored_findings(arrays).reason]
    table[table["path"].isin(kept)].to_parquet(layout.FORGED_TABLE, index=False)
    if jobs:
        console.print(f"Forged {len(table)} videos, twins included; {len(kept)} are usable.")


def _update_videos(jobs: list[Job], plan: str, pool: ReaderPool) -> list[Rows]:
    """Do the jobs that have not been done, and delete the videos of those no longer wanted."""
    content = contents(path for job in jobs for path in (job.original, job.donor))
    named = {stamp(plan, job, content[job.original], content[job.donor]): job for job in jobs}

    def forge(missing: list[str]) -> Iterator[Outcome]:
        for rows in run_jobs({name: named[name] for name in missing}, VIDEOS, pool):
            if isinstance(rows, MediaError):
                yield rows
            else:
                yield {"rows": np.frombuffer(json.dumps(rows).encode(), np.uint8)}

    VIDEOS.mkdir(parents=True, exist_ok=True)
    update_shards(RECORDS, ORIGINALS, {name: name for name in named}, forge)
    records = Shards(RECORDS).skim("rows")
    made: list[Rows] = [
        json.loads(records[name]["rows"].tobytes()) if name in records else [] for name in named
    ]
    listed, present = {VIDEOS / row["path"] for rows in made for row in rows}, set(VIDEOS.iterdir())
    if listed - present:
        raise LiptellError(f"Videos are missing from {VIDEOS}. Delete {HOME} to forge them again.")
    for stray in present - listed:
        stray.unlink()
    return made
