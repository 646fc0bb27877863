"""Asks how well file facts alone predict the label, before anything is trained."""

import pandas as pd

from liptell.core import layout
from liptell.core.files import write_json
from liptell.core.progress import console
from liptell.core.settings import Params
from liptell.evaluation.audit import GUESS, audit
from liptell.metrics.shortcuts import as_numbers, guess
from liptell.stages.examples import with_facts


def run(params: Params) -> None:
    """Learns where a model would, and guesses for the held-out videos as a model would."""
    table, facts = with_facts(pd.read_parquet(layout.SPLITS))
    learned = table["split"].isin(["train", "val"])
    result, table[GUESS] = audit(facts[learned], table[learned])
    numbers, fake = as_numbers(facts).to_numpy(), (table["label"] == "fake").to_numpy()
    table.loc[~learned, GUESS] = guess(numbers[learned], fake[learned], numbers[~learned])
    table[["path", GUESS]].to_parquet(layout.SHORTCUTS)
    write_json(layout.AUDIT, result.model_dump())
    console.print(str(result))
