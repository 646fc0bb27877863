"""Where training keeps its checkpoints, and for how long.

They are outside a stage's outputs, which DVC deletes before each attempt. A finished training's
stays until DVC has recorded the weights: a kill or a full disk can still come in between.
"""

import shutil
from pathlib import Path

from liptell.core import layout
from liptell.core.files import md5, remove_partials, write_bytes

HOME = layout.STATE / "checkpoints"
RESULT = "result.md5"


def checkpoint_folder(name: str, key: str) -> Path:
    """`key` stands for all that training depends on, so nothing is resumed with other inputs."""
    folder = HOME / name / key
    folder.mkdir(parents=True, exist_ok=True)
    remove_partials(folder)
    return folder


def mark_finished(folder: Path, weights: Path) -> None:
    write_bytes(folder / RESULT, md5(weights).encode())


def remove_recorded() -> None:
    """Once a stage's weights are in dvc.lock, its abandoned attempts go too."""
    lock = Path("dvc.lock")
    recorded = lock.read_bytes() if lock.exists() else b""
    finished = {f.parents[1] for f in HOME.glob(f"*/*/{RESULT}") if f.read_bytes() in recorded}
    for folder in finished:
        shutil.rmtree(folder)
