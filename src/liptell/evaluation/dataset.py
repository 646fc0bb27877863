"""Evaluating a model on any labelled set of files."""

from pathlib import Path

import pandas as pd

from liptell.core import layout
from liptell.core.errors import LiptellError
from liptell.datasets.contents import file_sizes, sample_marks
from liptell.evaluation.audit import GUESS, audit
from liptell.evaluation.report import Report
from liptell.evaluation.results import FACTS, seen_by, tabulate
from liptell.evaluation.stress import with_stresses
from liptell.inference.detector import Detector


def with_known_speakers(table: pd.DataFrame, workspace: Path | None) -> pd.DataFrame:
    """A copy of one of the workspace's own videos gets the speaker that it has there.

    Otherwise the very folder that a model was trained from, which may name nobody, would be new.
    """
    if not workspace or not (workspace / layout.MANIFEST).exists():
        return table
    known = pd.read_parquet(workspace / layout.MANIFEST, columns=["path", "speaker"])
    paths = f"{workspace}/" + known["path"]
    sizes, given_sizes = file_sizes(paths), file_sizes(table["path"])
    alike = sizes.isin(given_sizes)
    marks = sample_marks(paths[alike], sizes[alike])
    speakers = dict(zip(marks, known["speaker"][alike], strict=True))
    given = sample_marks(table["path"], given_sizes)
    return table.assign(speaker=list(map(speakers.get, given, table["speaker"], strict=True)))


def unseen_rows(detector: Detector, table: pd.DataFrame) -> pd.DataFrame:
    seen = seen_by(detector.card, table)
    if seen.all():
        raise LiptellError(
            "The model was trained or tuned on every speaker in this set, so figures on it "
            "would flatter the model. Pass --include-seen to have them anyway."
        )
    return table[~seen]


def evaluate_dataset(detector: Detector, table: pd.DataFrame, stressed_videos: int) -> Report:
    verdicts = tabulate(table, detector.assess_all(list(table["path"])), detector.card)
    readable = verdicts.dropna(subset=FACTS)
    if readable.empty:
        first = verdicts.iloc[0]
        raise LiptellError(f"No video could be read. {first['path']}: {first['reason']}.")
    found, guesses = audit(pd.DataFrame(list(readable[FACTS])), readable)
    verdicts[GUESS] = guesses
    trial = with_stresses(detector, verdicts, stressed_videos)
    return Report.of(detector.card, verdicts, trial, found)
