"""What a candidate was made from."""

import subprocess
from importlib.metadata import version
from pathlib import Path

from ruamel.yaml import YAML

from liptell.core.layout import DATA
from liptell.core.schema import Record
from liptell.registry.recipe import git_paths


class Lineage(Record):
    commit: str | None
    uncommitted_changes: bool
    """Whether files other than dvc.lock differed from the commit."""
    data_hash: str
    """DVC's hash of the `data` folder."""
    liptell: str


def read_lineage(root: Path) -> Lineage:
    command = ["git", "rev-parse", "--verify", "--quiet", "HEAD"]
    head = subprocess.run(command, cwd=root, capture_output=True, text=True, check=False)
    inputs = YAML(typ="safe").load(root / "dvc.lock")["stages"]["preprocess"]["deps"]
    return Lineage(
        commit=head.stdout.strip() or None,
        uncommitted_changes=bool(git_paths(root, "status", "--porcelain", "--", ".", ":!dvc.lock")),
        data_hash=next(entry["md5"] for entry in inputs if entry["path"] == str(DATA)),
        liptell=version("liptell"),
    )
