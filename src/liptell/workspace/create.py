"""Making a workspace."""

import shutil
import subprocess
from pathlib import Path

from liptell.core.errors import LiptellError
from liptell.core.files import require_unused
from liptell.core.layout import PARAMS

HERE = Path(__file__).parent
# These exist once, at the top of liptell's repository; pyproject.toml puts them in the wheel.
TEMPLATE_FILES = (
    ".dvc/.gitignore",
    ".dvc/config",
    ".dvcignore",
    ".gitignore",
    "bentos/deploy/bentocloud.sh",
    "bentos/deploy/compose.sh",
    "bentos/deploy/compose.yaml",
    "bentos/deploy/kubernetes.sh",
    "bentos/deploy/kubernetes.yaml",
    "bentos/detector/service.py",
    "data/README.md",
    "dvc.yaml",
    "flows/monitor.py",
    "flows/retrain.py",
    "monitoring/alerts.yml",
    "monitoring/prometheus.yml",
    "prefect.yaml",
)


def template_root() -> Path:
    packaged = HERE / "template"
    return packaged if packaged.is_dir() else HERE.parents[2]


def preset_file(name: str) -> Path:
    return HERE / "presets" / f"{name}.yaml"


def create_workspace(folder: Path, preset: str) -> bool:
    """Returns whether the first commit was made; git declines if it knows no user name."""
    require_unused(folder)
    if not shutil.which("git"):
        raise LiptellError("A workspace needs git, which is not installed.")
    for name in TEMPLATE_FILES:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(template_root() / name, folder / name)
    shutil.copyfile(preset_file(preset), folder / PARAMS)

    git = ["git", "-C", str(folder)]
    subprocess.run([*git, "init", "--quiet"], check=True)
    subprocess.run([*git, "add", "."], check=True)
    commit = [*git, "commit", "--message", f"Start a liptell workspace from the {preset} preset"]
    return subprocess.run(commit, capture_output=True, check=False).returncode == 0
