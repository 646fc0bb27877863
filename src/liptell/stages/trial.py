"""Gathers the gate's evidence: verdicts on videos that chose nothing, as they are and under stress.

Data too small to spare a gate split is judged out of fold. The winner is trained again for each
fold of the training split, without that fold, and chooses on the same validation split.
"""

import math

import pandas as pd

from liptell.core import layout
from liptell.core.settings import Params
from liptell.datasets.protocols import training_folds
from liptell.evaluation.gate import enough_videos
from liptell.evaluation.results import EMBEDDING, FOLD
from liptell.evaluation.robustness import with_stresses
from liptell.inference.detector import Detector
from liptell.stages import calibrate
from liptell.stages.examples import split_rows
from liptell.stages.folds import trained_on
from liptell.stages.scoring import score_rows, with_guesses


def run(params: Params) -> None:
    detector, table, gate = Detector(layout.MODEL), pd.read_parquet(layout.SPLITS), params.gate
    if enough_videos(rows := split_rows("gate"), gate.min_videos).outcome == "passed":
        parts = [with_stresses(detector, score_rows(detector, rows), gate.stress.videos)]
    else:
        winners = {
            member.family: params.families[member.family] for member in detector.card.members
        }
        recipe, parts = params.model_copy(update={"families": winners}), []
        for name, splits in training_folds(table, params).items():
            with trained_on(recipe, table.assign(split=splits), f"Fold {name}"):
                calibrate.run(recipe)
                stand_in = Detector(layout.MODEL)
                verdicts = score_rows(stand_in, split_rows("gate")).assign(**{FOLD: name})
            parts.append(
                with_stresses(stand_in, verdicts, math.ceil(gate.stress.videos / gate.folds))
            )
    with_guesses(pd.concat(parts).drop(columns=EMBEDDING)).to_parquet(layout.TRIAL)
