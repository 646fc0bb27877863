"""One job: an original's fakes and their real twins, as files."""

import json
from contextlib import suppress
from pathlib import Path

import numpy as np

from liptell.clips.spec import ClipSpec
from liptell.clips.update import stamp
from liptell.core.errors import MediaError
from liptell.forge.channel import through_channel
from liptell.forge.jobs import HEAD, ORIGINALS, Job, Rows
from liptell.forge.takes import Take, half_turned, usable_span, voice_of, with_joins
from liptell.media.encode import write_mp4
from liptell.media.read import read_clip

FAKES_A_TWIN = 2
WORDS = {True: "fake", False: "real"}


def write_twins(folder: Path, home: Path, job_name: str, job: Job) -> Rows:
    clip = read_clip(home / job.original, ORIGINALS)
    if not usable_span(clip):
        return []
    rng = np.random.default_rng(job.seed)
    donor, voice = job.original, None
    if job.donor != job.original:
        with suppress(MediaError):  # the donor's own job reports it
            other = read_clip(home / job.donor, ClipSpec(views=(), jpeg_quality=None))
            if usable_span(other):
                donor, voice = job.donor, voice_of(other, job.max_seconds, rng)

    rows: Rows = []
    for first in range(0, len(job.methods), FAKES_A_TWIN):
        # A twin and its fakes share their cut, their channel, their level and their encoding.
        take = Take.cut(clip, HEAD, job.max_seconds, rng)
        level = rng.uniform(0.02, 0.06)
        crf, bit_rate = int(rng.integers(16, 29)), 8000 * int(rng.integers(4, 11))
        other_audio = half_turned(take.audio) if voice is None else voice
        channel = int(rng.integers(2**62))
        for method in (None, *job.methods[first : first + FAKES_A_TWIN]):
            clean, label = with_joins(take, method, other_audio, rng)
            made = through_channel(clean, channel)
            name = stamp(job_name, len(rows))[:16] + ".mp4"
            sound = (made.audio * level / (made.audio.std() + 1e-9)).clip(-1, 1)
            write_mp4(folder / name, list(made.video), sound, crf, bit_rate)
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
