"""What is watched of each prediction. The reference and a window are tables of the same columns."""

from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

import pandas as pd

from liptell.monitoring.records import Prediction

Group = Literal["picture", "sound", "answers", "embeddings", "performance"]


class Signal(NamedTuple):
    group: Group
    title: str
    step: float | None = None
    """Of a number: finer differences mean nothing. None for a category."""
    unit: str = ""
    rise: str = ""
    """If only a rise matters: how to say that it has reached `{}`."""


SIGNALS = {
    "duration": Signal("picture", "the length", 0.5, " s"),
    "frame_size": Signal("picture", "the frame size"),
    "frame_rate": Signal("picture", "the frame rate", 1, " fps"),
    "bit_rate": Signal("picture", "the bit rate", 10, " kb/s"),
    "bits_per_pixel": Signal("picture", "the number of bits for each pixel", 0.01),
    "video_codec": Signal("picture", "the video codec"),
    "audio_format": Signal("sound", "the audio format"),
    "bandwidth": Signal("sound", "the sound's highest frequency", 0.5, " kHz"),
    "loudness": Signal("sound", "the loudness", 3, " dBFS"),
    "silence": Signal("sound", "the silence at the ends", 0.25, " s"),
    "verdict": Signal("answers", "the verdict"),
    "reason": Signal("answers", "the verdict's reason"),
    "score": Signal("answers", "the score", 0.01),
    "video_score": Signal("answers", "the face's score", 0.01),
    "audio_score": Signal("answers", "the voice's score", 0.01),
}
EMBEDDING = "embedding"
EMBEDDING_SIGNALS = {
    "unfamiliarity": Signal(
        "embeddings",
        "the distance from the reference's videos",
        0.05,
        rise="to the model, the nearest reference video is {} or more times as far as usual",
    ),
    "axis_1": Signal("embeddings", "the place on the embedding's main axis", 0.1),
    "axis_2": Signal("embeddings", "the place on the embedding's second axis", 0.1),
}
ERROR_SIGNALS = {
    "missed": Signal("performance", "missed fakes", 1, rise="a true fake was missed"),
    "accused": Signal("performance", "false alarms", 1, rise="a real video was called fake"),
}
ALL_SIGNALS = SIGNALS | EMBEDDING_SIGNALS | ERROR_SIGNALS


def observations(predictions: Iterable[Prediction]) -> pd.DataFrame:
    """A row for each. A number is missing where its stream is, since a category reports that."""
    table = pd.DataFrame(list(map(_row, predictions)), columns=[*SIGNALS, EMBEDDING])
    return table.astype({name: float for name, signal in SIGNALS.items() if signal.step})


def errors(table: pd.DataFrame) -> pd.DataFrame:
    """`ERROR_SIGNALS`, from the true `label`. An inconclusive verdict on a fake is a miss."""
    fake, flagged = table["label"] == "fake", (table["verdict"] == "fake").astype(float)
    return table[["speaker"]].assign(missed=1 - flagged.where(fake), accused=flagged.where(~fake))


def _row(prediction: Prediction) -> dict[str, Any]:
    facts = prediction.facts
    row = {
        "duration": facts.duration,
        "frame_size": "missing",
        "bit_rate": facts.bit_rate / 1000,
        "video_codec": facts.video_codec or "missing",
        "audio_format": "missing",
        "verdict": prediction.label,
        "reason": prediction.reason or "none",
        **prediction.model_dump(include={"score", "video_score", "audio_score", EMBEDDING}),
    }
    if pixels := facts.width * facts.height * facts.frame_rate:
        row |= {
            "frame_size": f"{facts.width}x{facts.height}",
            "frame_rate": facts.frame_rate,
            "bits_per_pixel": facts.bit_rate / pixels,
        }
    if facts.sample_rate:
        channels = {1: "mono", 2: "stereo"}.get(facts.channels, f"{facts.channels} channels")
        row |= {
            "audio_format": f"{facts.audio_codec} {facts.sample_rate / 1000:g} kHz {channels}",
            "bandwidth": facts.bandwidth / 1000,
            "loudness": facts.loudness,
            "silence": min(facts.leading_silence + facts.trailing_silence, facts.duration),
        }
    return row
