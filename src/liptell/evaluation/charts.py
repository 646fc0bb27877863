"""The points of the report's charts. Every coordinate is between 0 and 1."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from liptell.bundle import Calibration
from liptell.core.schema import Record
from liptell.evaluation.results import EMBEDDING
from liptell.metrics.curves import Ranking, reliability
from liptell.metrics.summary import ranked_scores

MAX_MAPPED = 500
"""Videos of each class in the t-SNE map."""
MIN_MAPPED = 5
HISTOGRAM_BINS = 20

Points = list[tuple[float, float]]


class Dot(Record):
    x: float
    y: float
    label: str
    title: str


class Charts(Record):
    """The curves are empty unless both classes have scores."""

    roc: Points
    precision: Points
    reliability: Points
    histograms: dict[str, list[float]]
    map: list[Dot]


def charts(verdicts: pd.DataFrame, calibration: Calibration) -> Charts:
    scores, fake = ranked_scores(verdicts), (verdicts["label"] == "fake").to_numpy()
    once = np.ones((1, len(scores)))
    false_alarms, recall, precision = Ranking(scores, fake).curves(once)
    _, mean_scores, fakes = reliability(scores, fake, once, calibration.fake_share)
    shares = {
        label: np.histogram(scores[members], HISTOGRAM_BINS, (0, 1))[0] / max(members.sum(), 1)
        for label, members in (("real", ~fake), ("fake", fake))
    }
    tallest = max(1e-9, *(each.max() for each in shares.values()))
    return Charts(
        roc=_points(false_alarms, recall),
        precision=_points(recall, precision),
        reliability=_points(mean_scores, fakes),
        histograms={label: (each / tallest).tolist() for label, each in shares.items()},
        map=_map(verdicts),
    )


def _points(x: NDArray[np.float64], y: NDArray[np.float64]) -> Points:
    """In order, without those that are undefined or too close to the last to be seen."""
    points = np.stack([x.ravel(), y.ravel()], axis=1).round(3)
    return list(dict.fromkeys(map(tuple, points[np.isfinite(points).all(1)].tolist())))


def _map(verdicts: pd.DataFrame) -> list[Dot]:
    # Here, so that showing a stored report does not wait for them.
    from sklearn.manifold import TSNE
    from sklearn.preprocessing import minmax_scale

    rows = verdicts.dropna(subset=EMBEDDING).sample(frac=1, random_state=0)
    rows = rows.groupby("label").head(MAX_MAPPED)
    if len(rows) < MIN_MAPPED:
        return []
    tsne = TSNE(perplexity=min(30, (len(rows) - 1) / 3), init="random", random_state=0)
    places = minmax_scale(tsne.fit_transform(np.stack(list(rows[EMBEDDING]))), (0.03, 0.97))
    return [
        Dot(x=x, y=y, label=row["label"], title=f"{row['path']} {row['method']}".strip())
        for (x, y), row in zip(places.round(3).tolist(), rows.to_dict("records"), strict=True)
    ]
