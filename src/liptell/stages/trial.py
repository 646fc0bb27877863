"""Gathers the gate's evidence: verdicts on videos that chose nothing, as they are and under stress.

Data too small to spare a gate split is judged out of fold. The winner is trained again for each
fold of the training split, without that fold, and chooses on the same validation split.
"""

import math
from collections.abc import Iterator

import pandas as pd

from liptell.core import layout
from liptell.core.settings import Params
from liptell.datasets.protocols import training_folds
from liptell.evaluation.gate import enough_videos
from liptell.evaluation.results import EMBEDDING, FOLD
from liptell.evaluation.stress import with_stresses
from liptell.inference.detector import Detector
from liptell.stages.examples import split_rows
from liptell.stages.scoring import score_rows, with_guesses


def run(params: Params) -> None:
    detector, gate = Detector(layout.MODEL), params.gate
    if enough_videos(rows := split_rows("gate"), gate.min_videos).outcome == "passed":
        trial = with_stresses(detector, score_rows(detector, rows), gate.stress.videos)
    else:
        winners = {each.family: params.families[each.family] for each in detector.card.members}
        trial = pd.concat(_out_of_fold(params.model_copy(update={"families": winners})))
    with_guesses(trial.drop(columns=EMBEDDING)).to_parquet(layout.TRIAL)


def _out_of_fold(recipe: Params) -> Iterator[pd.DataFrame]:
    # Only here, since what training imports takes seconds.
    from liptell.stages import calibrate
    from liptell.stages.folds import trained_on

    table, gate = pd.read_parquet(layout.SPLITS), recipe.gate
    for name, splits in training_folds(table, recipe).items():
        with trained_on(recipe, table.assign(split=splits), f"Fold {name}"):
            calibrate.run(recipe)
            stand_in = Detector(layout.MODEL)
            verdicts = score_rows(stand_in, split_rows("gate")).assign(**{FOLD: name})
        yield with_stresses(stand_in, verdicts, math.ceil(gate.stress.videos / gate.folds))
