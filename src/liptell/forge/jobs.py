"""What to forge from which video. Every choice goes by a hash, so added data changes few."""

import hashlib
from typing import NamedTuple

import numpy as np
import pandas as pd

from liptell.clips.spec import ClipSpec, View
from liptell.core.settings import ForgeMethod, ForgeSettings
from liptell.datasets.manifest import FORGE_SOURCE
from liptell.media.encode import FPS

HEAD = View(fps=FPS, size=256, region="head")
ORIGINALS = ClipSpec(views=(HEAD,), jpeg_quality=100)

Rows = list[dict[str, str]]
"""Of a manifest: the videos that one job made."""


class Job(NamedTuple):
    original: str
    donor: str
    methods: list[ForgeMethod]
    max_seconds: float
    seed: int


def plan_jobs(table: pd.DataFrame, settings: ForgeSettings, seed: int) -> list[Job]:
    """A job for each chosen real video of a manifest."""
    reals = table[(table["label"] == "real") & (table["source"] != FORGE_SOURCE)]
    if reals.empty or not settings.fakes_per_video:
        return []
    reals = reals.assign(_lot=[_lot(path, seed) for path in reals["path"]]).sort_values("_lot")
    reals = _chosen(reals, settings.max_originals)
    # A donor is the same speaker, or else anyone in the same split; failing that, the video itself.
    groups = reals["speaker"].where(reals.duplicated(["speaker", "split"], keep=False), "")
    donors = reals.groupby([groups, "split"])["path"].transform(lambda paths: np.roll(paths, 1))
    donors = donors.mask((groups == "") & (reals["split"] == ""), reals["path"])
    jobs = []
    for path, donor, lot in zip(reals["path"], donors, reals["_lot"].tolist(), strict=True):
        turns = range(lot, lot + settings.fakes_per_video)
        methods = [settings.methods[turn % len(settings.methods)] for turn in turns]
        dubs = any(method.startswith("dub") for method in methods)
        jobs.append(Job(path, donor if dubs else path, methods, settings.max_seconds, lot))
    return jobs


def _lot(path: str, seed: int) -> int:
    """Unrelated to the draw that gave the video its split."""
    text = f"forge/{seed}/{path}".encode(errors="surrogateescape")
    return int.from_bytes(hashlib.sha256(text).digest()[:7])


def _chosen(reals: pd.DataFrame, count: int) -> pd.DataFrame:
    """Half are shared evenly among the splits, so that a small one has some. The rest go by lot."""
    assured = max(count // (2 * reals["split"].nunique()), 1)
    turns = reals.groupby("split").cumcount().clip(upper=assured).to_numpy()
    return reals.iloc[np.sort(turns.argsort(kind="stable")[:count])]
