"""Forged videos as files, with real twins and a manifest."""

import json
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from liptell.clips.spec import ClipSpec, View
from liptell.clips.update import stamp
from liptell.core.errors import MediaError
from liptell.core.progress import console, track
from liptell.core.settings import ForgeSettings
from liptell.datasets.manifest import FORGE_SOURCE, OPTIONAL, REQUIRED
from liptell.forge.channel import through_channel
from liptell.forge.jobs import Job, plan_jobs
from liptell.forge.takes import Take, looped, usable_span, with_joins
from liptell.media.encode import FPS, write_mp4
from liptell.media.pool import ReaderPool
from liptell.media.read import read_clip

HEAD = View(fps=FPS, size=256, region="head")
ORIGINALS = ClipSpec(views=(HEAD,), jpeg_quality=100)
FAKES_A_TWIN = 2
WORDS = {True: "fake", False: "real"}

Rows = list[dict[str, str]]
"""Of a manifest: the videos that one job made."""


def forge_videos(
    table: pd.DataFrame, folder: Path, settings: ForgeSettings, seed: int
) -> pd.DataFrame:
    """Forge from the real videos of a manifest. Returns the new manifest, relative to `folder`.

    As in any manifest, its donors are speakers, so that a later split can keep them apart.
    """
    jobs = {stamp(job): job for job in plan_jobs(table, settings, seed)}
    folder.mkdir(parents=True, exist_ok=True)
    with ReaderPool() as pool:
        outcomes = run_jobs(jobs, folder, pool)
        made = forged_table(table, [[] if isinstance(x, MediaError) else x for x in outcomes])
    donors = made["donor"].map(dict(zip(table["path"], table["speaker"], strict=True)))
    return made.assign(donor=donors.mask(donors == made["speaker"], ""))


def run_jobs(
    jobs: Mapping[str, Job], folder: Path, pool: ReaderPool
) -> Iterator[Rows | MediaError]:
    """Write each job's videos, under names that follow from the job's own.

    Every video written, real or fake, is a 256-pixel view of the head, so that neither the frame's
    size nor the container tells them apart.
    """
    work = partial(_forge_one, folder.absolute(), Path.cwd())
    return track(
        pool.run_all(partial(work, *named) for named in jobs.items()), "Forging", len(jobs)
    )


def forged_table(originals: pd.DataFrame, made: Sequence[Rows]) -> pd.DataFrame:
    """The manifest of what was made. A video keeps its original's speaker and split."""
    if skipped := sum(not rows for rows in made):
        console.print(
            f"{skipped} of {len(made)} real videos lack 1.2 s of a speaking face to forge from."
        )
    columns = [*REQUIRED, *OPTIONAL, "original", "donor"]
    table = pd.DataFrame([row for rows in made for row in rows], columns=columns, dtype=str)
    inherited = originals.drop_duplicates("path").set_index("path").loc[table["original"]]
    return table.assign(
        speaker=inherited["speaker"].array, split=inherited["split"].array, source=FORGE_SOURCE
    )


def _forge_one(folder: Path, home: Path, job_name: str, job: Job) -> Rows:
    clip = read_clip(home / job.original, ORIGINALS)
    if not usable_span(clip):
        return []
    rng = np.random.default_rng(job.seed)
    donor, voice = job.original, None
    if job.donor != job.original:
        other = read_clip(home / job.donor, ClipSpec(views=(), jpeg_quality=None))
        if usable_span(other):
            donor, voice = job.donor, Take.cut(other, job.max_seconds, rng).audio

    rows: Rows = []
    for first in range(0, len(job.methods), FAKES_A_TWIN):
        # A twin and its fakes share their cut, their channel, their level and their encoding.
        take = Take.cut(clip, job.max_seconds, rng)
        level = rng.uniform(0.02, 0.06)
        crf, bit_rate = int(rng.integers(16, 29)), 8000 * int(rng.integers(4, 11))
        other_audio = (
            looped(take.audio, len(take.audio) // 2, len(take.audio)) if voice is None else voice
        )
        channel = int(rng.integers(2**62))
        for method in (None, *job.methods[first : first + FAKES_A_TWIN]):
            clean, label = with_joins(take, method, other_audio, rng)
            made = through_channel(clean, channel)
            name = stamp(job_name, len(rows))[:16] + ".mp4"
            sound = (made.audio * level / (made.audio.std() + 1e-9)).clip(-1, 1)
            write_mp4(folder / name, list(made.videos[HEAD]), sound, crf, bit_rate)
            rows.append(
                {
                    "path": name,
                    "label": WORDS[label.fake],
                    "video_label": WORDS[bool(label.video)],
                    "audio_label": WORDS[bool(label.audio)],
                    "method": method or "",
                    "fake_segments": json.dumps(label.segments) if label.segments else "",
                    "original": job.original,
                    "donor": donor if label.mismatched else job.original,
                }
            )
    return rows
