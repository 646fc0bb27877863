"""An evaluation as one HTML file that needs nothing else. It is also a version's model card."""

from pathlib import Path
from typing import Any, Self

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from liptell.bundle import ModelCard
from liptell.core.files import atomic
from liptell.core.schema import Record
from liptell.evaluation.audit import Audit, Leaning, leaning
from liptell.evaluation.charts import Charts, charts
from liptell.evaluation.decision import Decision
from liptell.evaluation.mistakes import Mistake, worst_mistakes
from liptell.evaluation.results import Evaluation, Slices, slices, summarise
from liptell.evaluation.robustness import Robustness, robustness
from liptell.evaluation.trust import in_plain_words

TEMPLATES = Path(__file__).with_name("templates")


class Section(Record):
    """One set of videos."""

    evaluation: Evaluation
    slices: Slices
    leaning: Leaning | None

    @classmethod
    def of(cls, verdicts: pd.DataFrame, card: ModelCard) -> Self:
        settings = card.calibration.settings
        return cls(
            evaluation=summarise(verdicts, settings),
            slices=slices(verdicts, settings),
            leaning=leaning(verdicts),
        )


class Report(Record):
    card: ModelCard
    main: Section
    charts: Charts
    mistakes: list[Mistake]
    audit: Audit
    robustness: Robustness | None
    # The rest is known only in the pipeline, where `main` is the test split.
    judged: Section | None = None
    out_of_fold: bool = False
    data_checks: tuple[dict[str, Any], ...] = ()

    @classmethod
    def of(
        cls, card: ModelCard, verdicts: pd.DataFrame, trial: pd.DataFrame, audit: Audit, **more: Any
    ) -> Self:
        """`trial` has the verdicts under stress, on these videos or others."""
        return cls(
            card=card.model_copy(update={"seen_speakers": []}),
            main=Section.of(verdicts, card),
            charts=charts(verdicts, card.calibration),
            mistakes=worst_mistakes(verdicts, card.calibration.threshold),
            audit=audit,
            robustness=robustness(trial, card.calibration.settings),
            **more,
        )

    def write(self, path: Path, decision: Decision | None = None) -> None:
        templates = Environment(
            loader=PackageLoader("liptell.evaluation", TEMPLATES.name),
            autoescape=True,
            undefined=StrictUndefined,
        )
        trust = in_plain_words(self.main.evaluation.model_dump())
        page = templates.get_template("report.html").render(
            dict(self), decision=decision, trust=trust
        )
        with atomic(path) as draft:
            draft.write_text(page, "utf-8")
