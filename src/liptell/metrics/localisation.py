"""AP at an IoU and AR at a number of proposals, as LAV-DF and AV-Deepfake1M define them.

Unlike their scorers, this counts the area before the first proposal, and videos with none.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

AP_IOUS = (0.5, 0.75, 0.9, 0.95)
AR_COUNTS = (5, 10, 20, 30, 50, 100)
AR_IOUS = np.linspace(0.5, 0.95, 10)

Proposal = tuple[float, float, float]
"""A score, a start and an end."""
Video = tuple[Sequence[Proposal], Sequence[tuple[float, float]]]
"""What was proposed, and what is truly fake."""


def localisation(videos: Sequence[Video]) -> dict[str, float]:
    """Over all of the videos, real ones too. At least one must have a fake segment."""
    proposals = _table([found for found, _ in videos], "score", "start", "end")
    truths = _table([truth for _, truth in videos], "begins", "ends")
    proposals = proposals.sort_values(
        ["score", "video", "start", "end"], ascending=[False, True, False, False], ignore_index=True
    )
    proposals["rank"] = proposals.groupby("video").cumcount()
    pairs = proposals.reset_index(names="proposal").merge(truths.reset_index(names="truth"))
    starts, ends = pairs[["start", "begins"]].to_numpy(), pairs[["end", "ends"]].to_numpy()
    pairs["iou"] = (ends.min(1) - starts.max(1)).clip(0) / (ends.max(1) - starts.min(1))
    pairs = pairs.sort_values(["proposal", "iou", "truth"], ascending=[True, False, True])

    result = {}
    for threshold in AP_IOUS:
        hits = _hits(pairs[pairs["iou"] > threshold], len(proposals))
        precision = hits.cumsum() / np.arange(1, len(hits) + 1)
        envelope = np.maximum.accumulate(precision[::-1])[::-1]
        result[f"ap_{round(100 * threshold)}"] = float(envelope[hits].sum() / len(truths))
    for count in AR_COUNTS:
        best = pairs[pairs["rank"] < count].groupby("truth")["iou"].max().to_numpy()
        result[f"ar_{count}"] = float((best[:, None] > AR_IOUS).mean(1).sum() / len(truths))
    return result


def _table(by_video: Sequence[Sequence[Sequence[float]]], *columns: str) -> pd.DataFrame:
    rows = np.array([row for rows in by_video for row in rows], float).reshape(-1, len(columns))
    video = np.arange(len(by_video)).repeat([len(rows) for rows in by_video])
    return pd.DataFrame(rows, columns=columns).assign(video=video)


def _hits(pairs: pd.DataFrame, proposals: int) -> NDArray[np.bool_]:
    """For each proposal, best first: whether it finds a true segment that none has found yet."""
    hits, found = np.zeros(proposals, bool), set()
    for proposal, truth in pairs[["proposal", "truth"]].to_numpy().tolist():
        if not hits[proposal] and truth not in found:
            hits[proposal] = True
            found.add(truth)
    return hits
