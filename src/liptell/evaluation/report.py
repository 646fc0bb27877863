"""An evaluation as one HTML file that needs nothing else."""

from pathlib import Path

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from liptell.bundle import ModelCard
from liptell.core.files import atomic
from liptell.evaluation.results import Evaluation, slices
from liptell.metrics.summary import roc

MISTAKES_SHOWN = 20


def write_report(
    path: Path, card: ModelCard, evaluation: Evaluation, verdicts: pd.DataFrame
) -> None:
    templates = Environment(
        loader=PackageLoader("liptell.evaluation", "."), autoescape=True, undefined=StrictUndefined
    )
    wrong = verdicts[(verdicts["verdict"] != verdicts["label"]) & verdicts["score"].notna()]
    margins = (wrong["score"] - card.calibration.threshold).abs().sort_values(ascending=False)
    page = templates.get_template("report.html").render(
        card=card,
        evaluation=evaluation,
        slices=slices(verdicts),
        roc=roc(verdicts).to_numpy(),
        mistakes=wrong.loc[margins.index[:MISTAKES_SHOWN]].to_dict("records"),
    )
    with atomic(path) as draft:
        draft.write_text(page, "utf-8")
