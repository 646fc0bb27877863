"""What the candidate makes of videos that it was not trained on. Drift is measured from this."""

import pandas as pd

from liptell.core import layout
from liptell.core.progress import track
from liptell.core.settings import Params
from liptell.datasets.splits import HELD_OUT, by_lot
from liptell.inference.detector import Detector
from liptell.monitoring.records import Prediction, new_id
from liptell.monitoring.signals import observations
from liptell.stages.examples import open_store

MAX_VIDEOS = 2000


def run(params: Params) -> None:
    """The forge stage's videos are no part of it: they would not arrive as traffic."""
    detector = Detector(layout.MODEL)
    store = open_store(*(member.family for member in detector.card.members))
    rows = pd.read_parquet(layout.SPLITS, filters=[("split", "in", list(HELD_OUT))])
    rows = rows[[path in store.digests for path in rows["path"]]]  # the service logs no failure
    rows = by_lot(rows).head(MAX_VIDEOS)
    paths = track(rows["path"], "Scoring", len(rows))
    table = observations(Prediction.of(new_id(), detector.assess(store[p], p)) for p in paths)
    speakers = pd.factorize(rows["speaker"])[0]
    table.assign(label=rows["label"].to_numpy(), speaker=speakers).to_parquet(layout.REFERENCE)
