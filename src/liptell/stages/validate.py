"""Checks the manifest with Great Expectations. Later stages read only what has passed."""

import shutil
from dataclasses import asdict

import pandas as pd

from liptell.core import layout
from liptell.core.files import write_json
from liptell.core.settings import Params
from liptell.validation.expectations import require_passed
from liptell.validation.manifest import check_manifest


def run(params: Params) -> None:
    table = pd.read_parquet(layout.MANIFEST)
    findings = check_manifest(table, params.split, params.validation.min_class_share)
    write_json(layout.VALIDATION, [asdict(finding) for finding in findings])
    require_passed(findings)
    shutil.copyfile(layout.MANIFEST, layout.VALIDATED)
