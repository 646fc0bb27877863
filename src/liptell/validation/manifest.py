"""What must be true of a manifest before any video in it is decoded."""

import pandas as pd
from great_expectations import expectations as gxe

from liptell.core.settings import SplitSettings
from liptell.datasets.contents import MISSING, copy_groups, file_sizes
from liptell.datasets.labels import parse_segments
from liptell.datasets.manifest import DONOR, LABELS, SPLITS, USE
from liptell.datasets.splits import HELD_OUT, borrows_from, given_splits
from liptell.validation.expectations import Finding, Rules, check

Facts = dict[str, tuple[pd.Series, str]]
"""By a rule's text: whether each row keeps it, and the column to show where one does not."""


def check_manifest(
    table: pd.DataFrame, split: SplitSettings | None, min_class_share: float = 0
) -> list[Finding]:
    """Check every rule. Those about training apply only with a `split`, and need `USE`."""
    given = given_splits(table, split) if split else pd.Series("", table.index)
    facts = _file_facts(table, given) | _label_facts(table)
    rules: Rules = {
        "there is at least one video": (
            gxe.ExpectColumnUniqueValueCountToBeBetween(column="path", min_value=1),
            "path",
        ),
        "no file is listed twice": (gxe.ExpectColumnValuesToBeUnique(column="path"), "path"),
        "`label` is real or fake": (_one_of("label", *LABELS), "label"),
    }
    for name in ("video_label", "audio_label"):
        rules[f"`{name}` is real, fake or empty"] = _one_of(name, "", *LABELS), name
    if split:
        labels = table["label"][table[USE].isin(["all", "train"])]
        table = table.assign(split=given, _fake=(labels == "fake").astype(float))
        rules["`split` is train, val, gate, test or empty"] = _one_of("split", "", *SPLITS), "split"
        rules |= _balance_rule(labels, min_class_share)
        if split.by == "speaker":
            facts |= _leak_facts(table)
    for number, (rule, (kept, shown)) in enumerate(facts.items()):
        table = table.assign(**{f"_fact{number}": kept})
        rules[rule] = _one_of(f"_fact{number}", True), shown
    return check(table, rules)


def _one_of(column: str, *values: object) -> gxe.Expectation:
    return gxe.ExpectColumnValuesToBeInSet(column=column, value_set=list(values))


def _file_facts(table: pd.DataFrame, given: pd.Series) -> Facts:
    sizes = file_sizes(table["path"])
    groups = copy_groups(table["path"], sizes)
    copies = table[["label", "speaker"]].assign(split=given.mask(given == "")).loc[groups.index]
    agree = (copies.groupby(groups).transform("nunique") <= 1).all(axis=1)
    return {
        "every file exists": (sizes != MISSING, "path"),
        "copies of one video agree on label, speaker and split": (
            agree.reindex(table.index, fill_value=True),
            "path",
        ),
    }


def _label_facts(table: pd.DataFrame) -> Facts:
    real = table["label"] == "real"
    fake_stream = (table[["video_label", "audio_label"]] == "fake").any(axis=1)
    codes, texts = pd.factorize(table["fake_segments"])
    spans = (parse_segments(text) if text else () for text in texts.tolist())
    counts = pd.Series([-1 if each is None else len(each) for each in spans]).to_numpy()[codes]
    return {
        "a real video has no fake stream": (~(real & fake_stream), "path"),
        "`fake_segments` is like 1.2-1.5; 3-4, and only on fakes": (
            (counts == 0) | (~real & (counts > 0)),
            "fake_segments",
        ),
        "a real video has no `donor`": (~real | (table[DONOR] == ""), DONOR),
    }


def _leak_facts(table: pd.DataFrame) -> Facts:
    """Leaks in the splits that are given. Those that are drawn have none."""
    placed = table[(table["speaker"] != "") & (table["split"] != "")]
    splits = placed.groupby("speaker")["split"].transform("nunique")
    held_out = placed["speaker"][placed["split"].isin(HELD_OUT)]
    return {
        "no speaker is in two splits (set split.afresh, or split.by: clip for one speaker)": (
            splits.reindex(table.index, fill_value=1) == 1,
            "speaker",
        ),
        "no training fake has a held-out `donor` (empty its `split` to set it aside)": (
            ~((table["split"] == "train") & borrows_from(table, held_out)),
            DONOR,
        ),
    }


def _balance_rule(labels: pd.Series, floor: float) -> Rules:
    """Real videos alone are allowed: fakes are then forged from them."""
    real, fake = (int((labels == label).sum()) for label in LABELS)
    if not fake:
        return {}
    rule = (
        f"each class is at least {floor * 100:g}% of the data to learn from, which has {real} "
        f"real and {fake} fake videos (validation.min_class_share)"
    )
    share = gxe.ExpectColumnMeanToBeBetween(column="_fake", min_value=floor, max_value=1 - floor)
    return {rule: (share, "label")}
