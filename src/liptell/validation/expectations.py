"""Running named Great Expectations rules on a table, and saying which rows break them."""

from dataclasses import dataclass

import great_expectations as gx
import pandas as pd
from great_expectations.data_context.types.base import ProgressBarsConfig
from great_expectations.expectations import Expectation

from liptell.core.errors import LiptellError
from liptell.datasets.manifest import ORIGIN

ROWS_KEPT = 100
ROWS_SHOWN = 10

Rules = dict[str, tuple[Expectation, str]]
"""By its text, which follows "Expected that": a rule, and the column to show where it breaks."""


@dataclass(frozen=True)
class Finding:
    rule: str
    passed: bool
    rows: list[str]
    """The first that break the rule, each as its file, line and value."""
    count: int
    """How many rows break it. Some rules allow a few, and a rule on a whole column names none."""


def check(table: pd.DataFrame, rules: Rules) -> list[Finding]:
    """`table` has a unique index, and the column `ORIGIN`."""
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    asset = context.data_sources.add_pandas("liptell").add_dataframe_asset("table")
    whole = asset.add_batch_definition_whole_dataframe("all")
    result_format = {"result_format": "SUMMARY", "partial_unexpected_count": ROWS_KEPT}
    findings = []
    for rule, (expectation, shown) in rules.items():
        batch = whole.get_batch({"dataframe": _read_by(expectation, table)})
        outcome = batch.validate(expectation, result_format=result_format)
        broken = table.loc[outcome.result.get("partial_unexpected_index_list", [])]
        rows = [f"{at}: {value!r}" for at, value in zip(broken[ORIGIN], broken[shown], strict=True)]
        count = outcome.result.get("unexpected_count", 0)
        findings.append(Finding(rule, bool(outcome.success), rows, count))
    return findings


def _read_by(expectation: Expectation, table: pd.DataFrame) -> pd.DataFrame:
    """Great Expectations hashes all that it is given, for every rule: 3 s a million wide rows."""
    one_column = hasattr(expectation, "column") and not expectation.row_condition
    return table[[expectation.column]] if one_column else table


def require_passed(findings: list[Finding]) -> None:
    lines = []
    for finding in findings:
        if not finding.passed:
            lines.append(f"  Expected that {finding.rule}.")
            lines += [f"    {row}" for row in finding.rows[:ROWS_SHOWN]]
            if finding.count > ROWS_SHOWN:
                lines.append(f"    and {finding.count - ROWS_SHOWN} more")
    if lines:
        raise LiptellError("\n".join(["The data failed validation.", *lines]))
