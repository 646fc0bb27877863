"""What a candidate was made from."""

import subprocess
from importlib.metadata import version
from pathlib import Path

from ruamel.yaml import YAML

from liptell.core.layout import DATA
from liptell.core.schema import Record


class Lineage(Record):
    commit: str | None
    uncommitted_changes: bool
    """Whether files other than dvc.lock differed from the commit."""
    data_hash: str
    """DVC's hash of the `data` folder."""
    liptell: str


def read_lineage(root: Path) -> Lineage:
    def git(*arguments: str) -> str:
        command = ["git", *arguments]
        return subprocess.run(command, cwd=root, capture_output=True, text=True, check=False).stdout

    inputs = YAML(typ="safe").load(root / "dvc.lock")["stages"]["preprocess"]["deps"]
    return Lineage(
        commit=git("rev-parse", "--verify", "--quiet", "HEAD").strip() or None,
        uncommitted_changes=bool(git("status", "--porcelain", "--", ".", ":!dvc.lock")),
        data_hash=next(entry["md5"] for entry in inputs if entry["path"] == str(DATA)),
        liptell=version("liptell"),
    )
