"""A manifest's label columns, as `Label`s."""

import re

import pandas as pd
from pydantic import NonNegativeFloat, TypeAdapter, ValidationError

from liptell.clips.clip import Span
from liptell.clips.label import Label
from liptell.datasets.manifest import FORGE_SOURCE

SPANS = TypeAdapter(tuple[tuple[NonNegativeFloat, NonNegativeFloat], ...])
KNOWN = {"real": False, "fake": True, "": None}


def parse_segments(text: str) -> tuple[Span, ...] | None:
    """Seconds, as `[[1.2, 1.5], [3, 4]]` or `1.2-1.5; 3-4`. None if it is neither."""
    if not text.startswith("["):
        text = "[" + re.sub(r"([\d.]+)\s*-\s*([\d.]+)", r"[\1, \2]", text).replace(";", ",") + "]"
    try:
        spans = SPANS.validate_json(text)
    except ValidationError:
        return None
    return spans if all(start < end for start, end in spans) else None


def labels(table: pd.DataFrame) -> list[Label]:
    """Of a table that has passed validation."""
    names = ["label", "video_label", "audio_label", "fake_segments", "source"]
    return [
        Label(
            label == "fake",
            KNOWN[video],
            KNOWN[audio],
            (segments and parse_segments(segments)) or (),
            source == FORGE_SOURCE,
        )
        for label, video, audio, segments, source in table[names].to_numpy().tolist()
    ]


def recordings(table: pd.DataFrame) -> pd.Series:
    """What each video is a recording of: itself or, if it was forged, its original."""
    originals = table.get("original", table["path"])
    return originals.where((table["source"] == FORGE_SOURCE) & (originals != ""), table["path"])


def independent_groups(table: pd.DataFrame, needed: int) -> pd.Series:
    """The speakers or, if there are too few of them, the recordings."""
    return table["speaker"] if table["speaker"].nunique() >= needed else recordings(table)
