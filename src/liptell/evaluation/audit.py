"""The shortcut audit: whether file facts give the label away, and whether a model leans on them."""

import numpy as np
import pandas as pd

from liptell.core.schema import Record
from liptell.datasets.labels import independent_groups
from liptell.metrics.curves import Ranking
from liptell.metrics.ranking import auc
from liptell.metrics.shortcuts import FOLDS, as_numbers, guess_out_of_fold, surprise
from liptell.metrics.summary import ranked_scores

GUESS = "_guess"
"""The chance that a video is fake, by its file's facts alone."""
MIN_TELLING_AUC = 0.6
STANDARD_ERRORS = 2.5
"""By which an AUC must beat one half, so that few videos do not raise an alarm by luck."""


class Audit(Record):
    auc: float | None
    """Of all of the facts together, on speakers left out of the fit. None with only one class."""
    flagged: bool
    by_fact: dict[str, float]
    """Each one alone, the most telling first."""
    culprits: list[str]

    def __str__(self) -> str:
        if self.auc is None:
            return "With only one class, file facts cannot give the label away."
        found = f"File facts alone tell real from fake with an AUC of {self.auc:.2f}"
        if not self.flagged:
            return f"{found}, which is no sign of a shortcut."
        named = ", ".join(f"{fact} ({self.by_fact[fact]:.2f})" for fact in self.culprits)
        return f"{found}, so this data has shortcuts: {named or 'no one fact, but all together'}."


class Leaning(Record):
    """A model against the guess from file facts, on the same videos."""

    model_auc: float
    shortcut_auc: float
    balanced_auc: float
    balanced_shortcut_auc: float
    """The same two, with more weight on the videos whose facts suggest the wrong label."""
    correlation: float
    """Of the ranks of score and guess, within each class. Zero for a model that ignores facts."""


def audit(facts: pd.DataFrame, table: pd.DataFrame) -> tuple[Audit, pd.Series]:
    """From the facts of the videos in `table`. Also returns each video's `GUESS`."""
    numbers, fake = as_numbers(facts), (table["label"] == "fake").to_numpy()
    groups = independent_groups(table, FOLDS)
    guesses = guess_out_of_fold(numbers.to_numpy(), fake, groups)
    if fake.all() or not fake.any():
        nothing = Audit(auc=None, flagged=False, by_fact={}, culprits=[])
        return nothing, pd.Series(guesses, table.index)

    def alone(fact: str) -> float:
        chances = guess_out_of_fold(numbers[[fact]].to_numpy(), fake, groups)
        return auc(chances[fake], chances[~fake])

    by_fact = {fact: alone(fact) for fact in numbers if numbers[fact].nunique() > 1}
    by_fact = dict(sorted(by_fact.items(), key=lambda item: -item[1]))
    luck = np.sqrt((len(fake) + 1) / (12 * fake.sum() * (~fake).sum()))
    floor = max(MIN_TELLING_AUC, 0.5 + STANDARD_ERRORS * luck)
    together = auc(guesses[fake], guesses[~fake])
    culprits = [fact for fact, area in by_fact.items() if area >= floor]
    flagged = bool(together >= floor or culprits)
    result = Audit(auc=together, flagged=flagged, by_fact=by_fact, culprits=culprits)
    return result, pd.Series(guesses, table.index)


def leaning(verdicts: pd.DataFrame) -> Leaning | None:
    """None unless both classes have a score and a `GUESS`."""
    rows = verdicts.assign(score=ranked_scores(verdicts)).dropna(subset=["score", GUESS])
    if rows["label"].nunique() < 2:
        return None
    fake, scores, guesses = (
        x.to_numpy() for x in (rows["label"] == "fake", rows["score"], rows[GUESS])
    )
    weights = surprise(guesses, fake) + 1e-6
    ranks = rows.groupby("label")[["score", GUESS]].rank(pct=True)
    return Leaning(
        model_auc=auc(scores[fake], scores[~fake]),
        shortcut_auc=auc(guesses[fake], guesses[~fake]),
        balanced_auc=Ranking(scores, fake).curves(weights[None]).auc[0],
        balanced_shortcut_auc=Ranking(guesses, fake).curves(weights[None]).auc[0],
        correlation=ranks.corr().fillna(0).iloc[0, 1],
    )
