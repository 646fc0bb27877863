"""What pretraining and fine-tuning share: a tracked, resumable run of the training loop."""

import hashlib
import json
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from liptell.clips.shards import INDEX
from liptell.core import layout
from liptell.core.files import digest, write_json
from liptell.core.progress import console
from liptell.family.contract import Phase
from liptell.registry.tracking import connect, tracked_run
from liptell.training.batches import Examples
from liptell.training.loop import train


@contextmanager
def fitted(
    stage: str,
    family: str,
    settings: dict[str, Any],
    phase: Phase,
    examples: Examples,
    validate: Callable[[], dict[str, float]],
    *inputs: Path,
) -> Iterator[dict[str, Any]]:
    """Train `phase`, then yield its figures for the caller to add to while it saves the weights.

    The checkpoint is kept outside the stage's outputs, which DVC deletes before each attempt. It
    is named by all that training depends on, so it is never resumed with other code or data.
    """
    name = f"{stage}-{family}"
    files = digest(layout.PLAN / f"{name}.json", layout.SPLITS, layout.CLIPS / INDEX, *inputs)
    key = hashlib.sha256(json.dumps([files, settings], sort_keys=True).encode()).hexdigest()[:16]
    scratch = layout.STATE / "checkpoints" / f"{name}-{key}"
    scratch.mkdir(parents=True, exist_ok=True)
    reports = layout.REPORTS / family / stage
    reports.mkdir(parents=True, exist_ok=True)

    title = name if Path.cwd() == layout.workspace_root() else f"{name} (fold)"
    with tracked_run(connect(), title, scratch / "run-id") as run:

        def log(row: dict[str, float]) -> None:
            run.log_metrics(row, int(row["step"]))
            shown = (f"{k} {row[k]:.3f}" for k in ("train_loss", "val_loss", "val_auc") if k in row)
            console.print(f"step {row['step']:.0f}: {', '.join(shown)}")

        run.log_params(settings)
        progress = train(
            phase,
            examples,
            validate,
            seed=settings["seed"],
            checkpoint=scratch / "state.pt",
            log=log,
        )
        figures: dict[str, Any] = {"videos": len(examples), "best": progress.best_row}
        yield figures
        run.log_metrics(figures)
    write_json(reports / "metrics.json", figures)
    pd.DataFrame(progress.history).to_csv(reports / "curves.csv", index=False)
    shutil.rmtree(scratch)
