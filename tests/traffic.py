"""Made-up predictions, and references of them."""

import secrets
import time
from itertools import count

import numpy as np

from liptell.monitoring.records import Prediction, time_of
from liptell.monitoring.signals import observations

_milliseconds = count(int(time.time() - 3600) * 1000)


def predictions(size, seed=0, *, version=1, fake_share=0.5, far=0, **facts):
    """Later calls give later ones. A fact is a value, or one for each; `far` moves embeddings."""
    rng, made = np.random.default_rng(seed), []
    for row in range(size):
        fake, id_ = rng.random() < fake_share, f"{next(_milliseconds):012x}{secrets.token_hex(10)}"
        score = rng.uniform(0.5, 1) if fake else rng.uniform(0, 0.5)
        usual = {
            **{"leading_silence": rng.random() / 2, "trailing_silence": 0, "peak": 0.9},
            **{"duration": rng.uniform(2, 20), "bit_rate": rng.normal(1e6, 2e5)},
            **{"video_codec": "h264", "width": 640, "height": rng.choice([360, 480])},
            **{"audio_codec": "aac", "sample_rate": 48_000, "channels": 2, "frame_rate": 25},
            **{"loudness": rng.normal(-25, 5), "bandwidth": rng.uniform(6500, 8000)},
        }
        made.append(
            Prediction(
                id=id_,
                at=time_of(id_),
                model={"family": "avff", "version": version, "demo": True},
                label="fake" if fake else "real",
                reason=None,
                score=score,
                threshold=0.5,
                video_score=None,
                audio_score=None,
                analysed=2,
                facts=usual | {k: v[row] if np.ndim(v) else v for k, v in facts.items()},
                embedding=(rng.normal(size=32) + far).tolist(),
            )
        )
    return made


def reference(size=150, **changes):
    """Of a model that makes no mistakes, with a speaker for each video."""
    table = observations(predictions(size, 12345, **changes))
    return table.assign(label=table["verdict"], speaker=range(size))
