"""A window or the feedback against the reference, as an Evidently report."""

from collections.abc import Sequence
from typing import Literal

import pandas as pd
from evidently import DataDefinition, Dataset, Report
from evidently.core.metric_types import (
    MetricTestResult,
    SingleValue,
    SingleValueCalculation,
    SingleValueMetric,
)
from evidently.core.report import Context, Snapshot
from evidently.legacy.renderers.html_widgets import text_widget
from evidently.legacy.tests.base_test import TestStatus
from evidently.metrics import CategoryCount, MeanValue, MedianValue, RowCount
from evidently.metrics.column_statistics import distribution

from liptell.monitoring.drift import Finding, judge
from liptell.monitoring.signals import ALL_SIGNALS, ERROR_SIGNALS

Subject = Literal["traffic", "feedback"]

MEDIANS = ("score", "bit_rate", "bandwidth")


class Drift(SingleValueMetric):  # type: ignore[misc]
    """A signal's effect as a multiple of its limit, so that one scale serves for all."""

    column: str
    group: str
    min_effect: float


class DriftCalculation(SingleValueCalculation[Drift]):  # type: ignore[misc]
    def calculate(
        self, context: Context, current_data: Dataset, reference_data: Dataset | None
    ) -> SingleValue:
        assert reference_data
        name, before = self.metric.column, reference_data.as_dataframe()
        finding = judge(name, before, current_data.as_dataframe(), self.metric.min_effect)
        assert finding
        result = self.result(round(finding.effect / finding.limit, 2))
        title = f"MOVED. {finding.words}" if finding.moved else f"Steady: {self.display_name()}"
        result.widget = (
            [text_widget(title=title, text="" if finding.moved else finding.words)]
            if name in ERROR_SIGNALS
            else distribution(title, current_data.column(name), reference_data.column(name))
        )
        test = MetricTestResult(
            id="drift",
            name=self.display_name(),
            description=f"{finding.words} The effect is {finding.effect:.2f}, and the limit "
            f"{finding.limit:.2f}.",
            status=TestStatus.FAIL if finding.moved else TestStatus.SUCCESS,
            metric_config=self.to_metric_config(),
            test_config={},
        )
        result.set_tests([test])
        return result

    def display_name(self) -> str:
        return ALL_SIGNALS[self.metric.column].title


def snapshot(
    subject: Subject,
    version: int,
    reference: pd.DataFrame,
    current: pd.DataFrame,
    findings: Sequence[Finding],
    min_effect: float,
) -> Snapshot:
    """What has moved comes first."""
    ordered = sorted(findings, key=lambda finding: -finding.effect / finding.limit)
    metrics = [Drift(column=f.signal, group=f.group, min_effect=min_effect) for f in ordered]
    filled = [n for n in ALL_SIGNALS if n in current and current[n].count() * reference[n].count()]
    levels = [
        *(MedianValue(column=name) for name in MEDIANS if name in filled),
        *(MeanValue(column=name) for name in ERROR_SIGNALS if name in filled),
        *(
            CategoryCount(column="verdict", category=label)
            for label in ("fake", "inconclusive")
            if "verdict" in filled
        ),
    ]
    columns = DataDefinition(
        numerical_columns=[name for name in filled if ALL_SIGNALS[name].step],
        categorical_columns=[name for name in filled if not ALL_SIGNALS[name].step],
    )
    now, before = (
        Dataset.from_pandas(each.filter([*filled, "speaker"]), columns)
        for each in (current, reference)
    )
    tags = [subject, f"version {version}", *["drift"] * any(f.moved for f in findings)]
    run = Report([*metrics, *levels, RowCount()], tags=tags).run(now, before)
    for result in run.metric_results.values():
        for widget in result.get_widgets():
            layout = (widget.params or {}).get("layout", {})
            layout.pop("template", None)  # Plotly's styles, and most of a snapshot's size
    return run
