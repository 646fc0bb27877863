"""Running the training stages again on another split of the same clips, in a folder apart."""

import hashlib
import shutil
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from pathlib import Path

import pandas as pd

from liptell.clips.marks import FINGERPRINTS
from liptell.clips.shards import INDEX
from liptell.core import layout
from liptell.core.files import digest
from liptell.core.progress import console
from liptell.core.settings import Params
from liptell.stages import finetune, pretrain
from liptell.validation.duplicates import leaks, set_aside

SHARED = (
    *(layout.PLAN, layout.FACTS, layout.FAILURES),
    *(layout.CLIPS, layout.FORGED_TABLE.parent, layout.FEATURES),
)


def fold_folder(params: Params, table: pd.DataFrame) -> Path:
    """Named by all that the fold depends on, so that it is never resumed with anything else."""
    features = (layout.FEATURES / name for name in params.families)
    stores = (store / INDEX for store in (layout.CLIPS, layout.FORGED_CLIPS, *features))
    code = (
        layout.PLAN / f"{stage}-{family}.json"
        for family in params.families
        for stage in ("pretrain", "finetune")
    )
    inputs = digest(*code, *stores, layout.FACTS) + params.model_dump_json(
        exclude={"gate", "torchrun", "rollout", "monitor"}
    )
    key = hashlib.sha256((inputs + table.to_csv()).encode()).hexdigest()[:16]
    return (layout.STATE / "folds" / key).absolute()


@contextmanager
def trained_on(
    params: Params,
    table: pd.DataFrame,
    title: str,
    pretraining: Callable[[Params, str], None] = pretrain.run,
) -> Iterator[None]:
    """Train every family on the splits in `table`. The block runs where the results are."""
    folder = fold_folder(params, table)
    marks = pd.read_parquet(layout.FACTS, columns=["path", *FINGERPRINTS.values()])
    known = table[["path", "split"]].join(marks.set_index("path"), on="path", how="inner")
    table = set_aside(table, leaks(known))
    counts = table["split"].value_counts()
    console.print(f"{title}: " + ", ".join(f"{n} {split}" for split, n in counts.items()))
    for path in SHARED:
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).unlink(missing_ok=True)
        (folder / path).symlink_to(path.absolute())
    with chdir(folder):
        table.to_parquet(layout.SPLITS)
        for family in params.families:
            pretraining(params, family)
            finetune.run(params, family)
        yield
    shutil.rmtree(folder)
