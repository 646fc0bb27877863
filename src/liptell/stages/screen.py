"""Checks the preprocessed videos. Later stages read only the splits that have passed."""

from dataclasses import asdict

import pandas as pd

from liptell.clips.marks import FINGERPRINTS
from liptell.core import layout
from liptell.core.errors import LiptellError
from liptell.core.files import write_json
from liptell.core.progress import console
from liptell.core.settings import Params
from liptell.datasets.manifest import ORIGIN
from liptell.stages.failures import failures
from liptell.validation.clips import check_clips
from liptell.validation.duplicates import leaks, set_aside
from liptell.validation.expectations import require_passed


def run(params: Params) -> None:
    table = pd.read_parquet(layout.ASSIGNED).reset_index(drop=True)
    wanted = ["path", "face_coverage", "speech_coverage", *FINGERPRINTS.values()]
    # Only these of the manifest's columns, since a user's own may be named like a fact.
    known = table[["path", "label", "split", ORIGIN]].join(
        pd.read_parquet(layout.FACTS, columns=wanted).set_index("path"), on="path"
    )
    repeats = leaks(known.dropna(subset="face_coverage"))
    causes = failures()["message"]
    known = known.drop(columns=[*FINGERPRINTS.values()]).assign(
        _failure=known["path"].map(causes.to_dict()).astype(object).fillna("").astype(str),
        _leak=repeats.reindex(known.index, fill_value=""),
    )
    findings = check_clips(known, params.validation)
    write_json(layout.SCREENING, [asdict(finding) for finding in findings])
    require_passed(findings)

    table = set_aside(table, repeats)
    if emptied := {"val", "test"} - set(table["split"]):
        raise LiptellError(
            f"Every {min(emptied)} video repeats another split's; {layout.SCREENING} names them."
        )
    table.to_parquet(layout.SPLITS)
    if len(repeats):
        console.print(
            f"Set aside {len(repeats)} held-out videos that repeat another split's picture or "
            f"sound. {layout.SCREENING} names them."
        )
