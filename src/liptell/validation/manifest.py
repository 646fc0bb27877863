"""What must be true of a manifest before any video in it is read."""

import os
from pathlib import Path

import pandas as pd
from great_expectations import expectations as gxe

from liptell.core.files import digest
from liptell.core.settings import SplitSettings
from liptell.datasets.labels import parse_segments
from liptell.datasets.manifest import LABELS, SPLITS
from liptell.validation.expectations import Finding, Rules, check


def check_manifest(table: pd.DataFrame, split: SplitSettings | None) -> list[Finding]:
    """Check every rule. The `split` column is checked only if `split` says that it will be used."""
    streams = table[["video_label", "audio_label"]]
    named = table[(table["speaker"] != "") & (table["split"] != "")]
    segments = table["fake_segments"].map(lambda text: parse_segments(text) if text else ())
    facts = table.assign(
        _segments=segments.notna() & ~((table["label"] == "real") & segments.astype(bool)),
        _copies=table.groupby(_contents(table["path"]))[["label", "speaker", "split"]]
        .transform("nunique")
        .max(axis=1),
        _exists=table["path"].map(os.path.isfile),
        _agrees=~((table["label"] == "real") & (streams == "fake").any(axis=1)),
        _splits=named.groupby("speaker")["split"]
        .transform("nunique")
        .reindex(table.index, fill_value=1),
    )
    one_of = gxe.ExpectColumnValuesToBeInSet
    rules: Rules = {
        "there is at least one video": (gxe.ExpectTableRowCountToBeBetween(min_value=1), "path"),
        "every file exists": (one_of(column="_exists", value_set=[True]), "path"),
        "no file is listed twice": (gxe.ExpectColumnValuesToBeUnique(column="path"), "path"),
        "`label` is real or fake": (one_of(column="label", value_set=[*LABELS]), "label"),
        "a real video has no fake stream": (one_of(column="_agrees", value_set=[True]), "path"),
        "copies of one video agree on label, speaker and split": (
            one_of(column="_copies", value_set=[1]),
            "path",
        ),
        "`fake_segments` is like 1.2-1.5; 3-4, and only on fakes": (
            one_of(column="_segments", value_set=[True]),
            "fake_segments",
        ),
    }
    for name in streams:
        rules[f"`{name}` is real, fake or empty"] = (
            one_of(column=name, value_set=["", *LABELS]),
            str(name),
        )
    if split and not split.afresh:
        rules["`split` is train, val, test or empty"] = (
            one_of(column="split", value_set=["", *SPLITS]),
            "split",
        )
        if split.by == "speaker":
            rule = (
                "no speaker is in two splits (set split.afresh, or split.by: clip for one speaker)"
            )
            rules[rule] = one_of(column="_splits", value_set=[1]), "speaker"

    return check(facts, rules)


def _contents(paths: pd.Series) -> pd.Series:
    """Equal for files with equal bytes. Only files that share their size are read."""
    sizes = paths.map(lambda path: os.path.getsize(path) if os.path.isfile(path) else 0)
    suspects = sizes.duplicated(keep=False) & (sizes > 0)
    return paths.mask(suspects, paths[suspects].map(lambda path: digest(Path(path))))
