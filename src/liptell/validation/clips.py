"""What must be true of the videos once they have been read."""

import pandas as pd
from great_expectations import expectations as gxe

from liptell.core.layout import FAILURES
from liptell.core.settings import ValidationSettings
from liptell.datasets.manifest import LABELS
from liptell.validation.duplicates import RANKS
from liptell.validation.expectations import Finding, Rules, check


def check_clips(table: pd.DataFrame, limits: ValidationSettings) -> list[Finding]:
    """`table` has the assigned splits and each readable video's coverage.

    Its `_failure` and `_leak` say what is wrong with a row, and are empty where nothing is.
    """
    table = table[table["split"].isin(RANKS)]
    rules: Rules = {}
    columns: dict[str, pd.Series] = {}

    def few(rows: pd.Series, fault: str, limit: float, text: str) -> None:
        """At most `limit` of `rows` have a fault. Great Expectations skips the others' nulls."""
        name = f"_faults{len(columns)}"
        faults = (table["path"] + ": " + table[fault]).where(table[fault] != "", "")
        columns[name] = faults.where(rows)
        rule = f"at most {limit:.0%} of {text}; {(faults[rows] != '').sum()} of {rows.sum()} do"
        expectation = gxe.ExpectColumnValuesToBeInSet(column=name, value_set=[""], mostly=1 - limit)
        rules[rule] = expectation, name

    failing = f"videos fail (validation.max_failed; see {FAILURES})"
    few(table["path"].notna(), "_failure", limits.max_failed, f"all {failing}")
    if table["label"].nunique() > 1:
        # Whatever makes the videos of one class fail tells the classes apart, too.
        for label in LABELS:
            few(table["label"] == label, "_failure", limits.max_failed, f"the {label} {failing}")
    usable = (table["_failure"] == "") & (table["_leak"] == "")
    labelled = table["split"].isin(["train", "val", "gate"])
    if table["label"][labelled].nunique() > 1:
        columns["_is_fake"] = fakes = (
            (table["label"] == "fake").astype(float).where(usable & labelled)
        )
        floor = limits.min_class_share
        rule = (
            f"each class is at least {floor:.1%} of the usable videos "
            f"(validation.min_class_share); {fakes.mean():.1%} are fake"
        )
        balance = gxe.ExpectColumnMeanToBeBetween(
            column="_is_fake", min_value=floor, max_value=max(1 - floor, floor)
        )
        rules[rule] = balance, "path"
    for what, floor in {
        "face": limits.min_face_coverage,
        "speech": limits.min_speech_coverage,
    }.items():
        column = f"{what}_coverage"
        rule = (
            f"the median video's {what} covers at least {floor:.0%} of it "
            f"(validation.min_{column}); it covers {table[column].median():.0%}"
        )
        rules[rule] = gxe.ExpectColumnMedianToBeBetween(column=column, min_value=floor), "path"
    few(
        table["split"].map(RANKS) > 0,
        "_leak",
        limits.max_near_duplicates,
        "the held-out videos repeat another split's (validation.max_near_duplicates)",
    )
    return check(table.assign(**columns), rules)
