"""A model's verdicts on a split's stored clips, which are those that it would give their files."""

import pandas as pd

from liptell.core import layout
from liptell.core.errors import MediaError
from liptell.evaluation.results import tabulate
from liptell.inference.detector import Detector
from liptell.stages.examples import open_store
from liptell.stages.failures import failures


def score_rows(detector: Detector, rows: pd.DataFrame) -> pd.DataFrame:
    store = open_store(*(member.family for member in detector.card.members))
    errors = {path: MediaError(*cause) for path, *cause in failures().itertuples()}
    assessments = (detector.assess(store.get(path) or errors[path], path) for path in rows["path"])
    return tabulate(rows, assessments, detector.card)


def with_guesses(verdicts: pd.DataFrame) -> pd.DataFrame:
    return verdicts.merge(pd.read_parquet(layout.SHORTCUTS), "left", on="path")
