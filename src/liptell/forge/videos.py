"""Forged videos as files, with real twins and a manifest."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

import pandas as pd

from liptell.clips.update import stamp
from liptell.core.errors import MediaError
from liptell.core.progress import console, track
from liptell.core.settings import ForgeSettings
from liptell.datasets.manifest import FORGE_SOURCE, OPTIONAL, REQUIRED
from liptell.forge.jobs import Job, Rows, plan_jobs
from liptell.media.pool import ReaderPool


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
    outcomes = pool.run_all(partial(work, *named) for named in jobs.items())
    for outcome, job in zip(track(outcomes, "Forging", len(jobs)), jobs.values(), strict=True):
        if isinstance(outcome, MediaError):
            console.print(f"Nothing was forged from {job.original}: {outcome}")
        yield outcome


def forged_table(originals: pd.DataFrame, made: Sequence[Rows]) -> pd.DataFrame:
    """The manifest of what was made. A video keeps its original's speaker and split."""
    if skipped := sum(not rows for rows in made):
        console.print(
            f"{skipped} of {len(made)} real videos failed, or lack 1.2 s of a speaking face."
        )
    columns = [*REQUIRED, *OPTIONAL, "original", "donor"]
    table = pd.DataFrame([row for rows in made for row in rows], columns=columns, dtype=str)
    inherited = originals.drop_duplicates("path").set_index("path").loc[table["original"]]
    return table.assign(
        speaker=inherited["speaker"].array, split=inherited["split"].array, source=FORGE_SOURCE
    )


def _forge_one(folder: Path, home: Path, name: str, job: Job) -> Rows:
    from liptell.forge.twins import write_twins  # with torch, which only a worker needs

    return write_twins(folder, home, name, job)
