"""Forged videos as files, with real twins and a manifest."""

import hashlib
import json
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from liptell.clips.spec import ClipSpec, View
from liptell.core.errors import MediaError
from liptell.core.progress import console, track
from liptell.core.settings import ForgeMethod, ForgeSettings
from liptell.datasets.manifest import FORGE_SOURCE, OPTIONAL, REQUIRED
from liptell.forge.channel import through_channel
from liptell.forge.takes import Take, looped, usable_span, with_joins
from liptell.media.encode import FPS, write_mp4
from liptell.media.pool import ReaderPool
from liptell.media.read import read_clip

HEAD = View(fps=FPS, size=256, region="head")
FAKES_A_TWIN = 2
WORDS = {True: "fake", False: "real"}


class Job(NamedTuple):
    original: str
    donor: str
    methods: list[ForgeMethod]
    seed: int


def forge_videos(
    table: pd.DataFrame, folder: Path, settings: ForgeSettings, seed: int
) -> pd.DataFrame:
    """Forge from the real videos of a manifest. Returns the new manifest, relative to `folder`.

    Every video written, real or fake, is a 256-pixel view of the head, so that neither the frame's
    size nor the container tells them apart. It keeps its original's speaker and split.
    """
    reals = table[(table["label"] == "real") & (table["source"] != FORGE_SOURCE)].sample(
        frac=1, random_state=seed
    )
    reals = reals[: settings.max_originals if settings.fakes_per_video else 0]
    # A donor is the same speaker, or else anyone in the same split; failing that, the video itself.
    groups = reals["speaker"].where(reals.duplicated(["speaker", "split"], keep=False), "")
    donors = reals.groupby([groups, "split"])["path"].transform(lambda paths: np.roll(paths, 1))
    donors = donors.mask((groups == "") & (reals["split"] == ""), reals["path"])
    count, methods = settings.fakes_per_video, settings.methods
    jobs = [
        Job(
            path,
            donor,
            [methods[(i * count + k) % len(methods)] for k in range(count)],
            seed * 2**32 + i,
        )
        for i, (path, donor) in enumerate(zip(reals["path"], donors, strict=True))
    ]
    folder.mkdir(parents=True, exist_ok=True)
    rows, skipped = [], 0
    with ReaderPool(len(jobs)) as pool:
        work = partial(_forge_one, folder.absolute(), Path.cwd(), settings.max_seconds)
        outcomes = pool.run_all((Path(job.original), partial(work, job)) for job in jobs)
        for (_, real), made in zip(
            reals.iterrows(), track(outcomes, "Forging", len(jobs)), strict=True
        ):
            if isinstance(made, MediaError) or not made:
                skipped += 1
            else:
                kept = {"speaker": real["speaker"], "split": real["split"], "source": FORGE_SOURCE}
                rows += [row | kept for row in made]
    if skipped:
        console.print(
            f"{skipped} of {len(jobs)} real videos lack 1.2 s of a speaking face to forge from."
        )
    return pd.DataFrame(rows, columns=[*REQUIRED, *OPTIONAL, "original", "donor"], dtype=str)


def _forge_one(folder: Path, home: Path, max_seconds: float, job: Job) -> list[dict[str, str]]:
    clip = read_clip(home / job.original, ClipSpec(views=(HEAD,), jpeg_quality=100))
    if not usable_span(clip):
        return []
    rng = np.random.default_rng(job.seed)
    donor, voice = job.original, None
    if job.donor != job.original and any(method.startswith("dub") for method in job.methods):
        other = read_clip(home / job.donor, ClipSpec(views=(), jpeg_quality=None))
        if usable_span(other):
            donor, voice = job.donor, Take.cut(other, max_seconds, rng).audio

    rows: list[dict[str, str]] = []
    for first in range(0, len(job.methods), FAKES_A_TWIN):
        # A twin and its fakes share their cut, their channel, their level and their encoding.
        take = Take.cut(clip, max_seconds, rng)
        level = rng.uniform(0.02, 0.06)
        crf, bit_rate = int(rng.integers(16, 29)), 8000 * int(rng.integers(4, 11))
        other_audio = (
            looped(take.audio, len(take.audio) // 2, len(take.audio)) if voice is None else voice
        )
        channel = int(rng.integers(2**62))
        for method in (None, *job.methods[first : first + FAKES_A_TWIN]):
            clean, label = with_joins(take, method, other_audio, rng)
            made = through_channel(clean, channel)
            name = hashlib.sha256(f"{job.seed}/{len(rows)}".encode()).hexdigest()[:16] + ".mp4"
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
