"""What pretraining and fine-tuning share: a tracked, resumable run of the training loop."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from liptell.clips.shards import INDEX
from liptell.clips.store import ClipStore
from liptell.core import layout
from liptell.core.files import digest, write_bytes, write_json
from liptell.core.settings import Torchrun
from liptell.datasets.labels import labels
from liptell.family.contract import Phase
from liptell.registry.tracking import connect, tracked_run
from liptell.stages.checkpoints import checkpoint_folder, mark_finished
from liptell.training.batches import Examples
from liptell.training.job import Job


def examples(store: ClipStore, rows: pd.DataFrame) -> Examples:
    return Examples(store, rows["path"].tolist(), labels(rows))


@contextmanager
def fitted[P: Phase](
    stage: str,
    family: str,
    settings: dict[str, Any],
    job: Job[P],
    torchrun: Torchrun,
    weights: Path,
    *inputs: Path,
) -> Iterator[tuple[P, dict[str, Any]]]:
    """Yield the trained phase, and figures for the caller to add to while it writes `weights`."""
    name = f"{stage}-{family}"
    files = digest(layout.PLAN / f"{name}.json", layout.SPLITS, layout.CLIPS / INDEX, *inputs)
    key = hashlib.sha256(json.dumps([files, settings], sort_keys=True).encode()).hexdigest()[:16]
    scratch = checkpoint_folder(name, key)

    title = name if Path.cwd() == layout.workspace_root() else f"{name} (fold)"
    with tracked_run(connect(), title, scratch / "run-id") as run:
        run.log_params(settings)
        phase, progress = job.run(
            torchrun, scratch, lambda row: run.log_metrics(row, int(row["step"]))
        )
        figures: dict[str, Any] = {"videos": len(job.examples), "best": progress.best_row}
        yield phase, figures
        run.log_metrics(figures)
    reports = layout.REPORTS / family / stage
    write_json(reports / "metrics.json", figures)
    write_bytes(reports / "curves.csv", pd.DataFrame(progress.history).to_csv(index=False).encode())
    mark_finished(scratch, weights)
