"""Tables of verdicts with chosen scores."""

import numpy as np
import pandas as pd
from samples import preset

SETTINGS = preset("small").calibration


def verdicts(real, fake, inconclusive_fakes=0):
    """Five videos to a speaker, called fake from one half. File facts say nothing."""
    scores = np.array([*real, *fake, *[np.nan] * inconclusive_fakes])
    numbers, missing = np.arange(len(scores)), np.isnan(scores)
    empty = ["source", "method", "video_label", "audio_label", "fake_segments", "original"]
    return pd.DataFrame(
        {
            "path": [f"{i}.mp4" for i in numbers],
            "label": np.where(numbers < len(real), "real", "fake"),
            "speaker": (numbers % max(len(scores) // 5, 2)).astype(str),
            **dict.fromkeys([*empty, "_stress"], ""),
            "score": scores,
            "video_score": None,
            "audio_score": None,
            "verdict": np.select([missing, scores >= 0.5], ["inconclusive", "fake"], "real"),
            "reason": np.where(missing, "no_face", None),
            "_seen": False,
            "_guess": 0.5,
            "_embedding": list(np.random.default_rng(0).normal(size=(len(scores), 4))),
        }
    )
