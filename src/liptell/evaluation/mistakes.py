"""The videos that a model got most wrong, with the faces in them."""

from base64 import b64encode
from pathlib import Path

import numpy as np
import pandas as pd

from liptell.clips.clip import Clip, compress, ticks
from liptell.clips.spec import ClipSpec, View
from liptell.core.errors import MediaError
from liptell.core.schema import Record
from liptell.media.pool import ReaderPool

SHOWN = 6
"""Of each class."""
FACES = 4
VIEW = View(fps=2, size=96)


class Mistake(Record):
    path: str
    label: str
    verdict: str
    score: float
    method: str
    faces: str
    """A JPEG in base64, or nothing."""


def worst_mistakes(verdicts: pd.DataFrame, threshold: float) -> list[Mistake]:
    wrong = verdicts[(verdicts["verdict"] != verdicts["label"]) & verdicts["score"].notna()]
    worst = wrong.sort_values("score", key=lambda scores: -(scores - threshold).abs())
    worst = worst.groupby("label").head(SHOWN)
    if worst.empty:
        return []
    with ReaderPool(len(worst)) as pool:
        clips = pool.read_all(map(Path, worst["path"]), ClipSpec(views=(VIEW,), jpeg_quality=95))
        rows = worst.assign(faces=list(map(_faces, clips)))
    return [Mistake(**row) for row in rows[list(Mistake.model_fields)].to_dict("records")]


def _faces(clip: Clip | MediaError) -> str:
    if isinstance(clip, MediaError):
        return ""
    numbers = [i for span in clip.findings.face_spans for i in ticks(span, VIEW.fps)]
    if not numbers:
        return ""
    shown = [part[len(part) // 2] for part in np.array_split(numbers, min(FACES, len(numbers)))]
    return b64encode(compress(np.hstack(list(clip.frames[VIEW].decode(shown))), 85)).decode()
