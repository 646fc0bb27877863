"""Who is in each video. Without that, a model can be tested on people that it has learned.

Names are never guessed. A folder may as well be a generator's, and a face matcher's mistakes, as
on a swapped face, would be the very leaks that this is meant to prevent.
"""

from pathlib import Path, PurePosixPath
from typing import Literal

import pandas as pd

from liptell.core.errors import LiptellError
from liptell.core.layout import DATA, PARAMS
from liptell.core.settings import Params, read_params
from liptell.datasets.manifest import (
    LABELS,
    SPLIT_SPELLINGS,
    SPLITS,
    UNNAMED,
    find_manifest,
    read_manifest,
)
from liptell.workspace.data import dvc_add, write_manifest

Rule = Literal["folder", "prefix"]
NOT_PEOPLE = {*LABELS, *SPLITS, *SPLIT_SPELLINGS}


def unnamed(table: pd.DataFrame) -> pd.Series:
    return (table["speaker"] == "") | table["speaker"].str.startswith(UNNAMED)


def how_to_name(name: str, manifest: Path) -> str:
    return (
        f"  liptell data speakers {name} --from folder    # real/ann/1.mp4 is ann\n"
        f"  liptell data speakers {name} --from prefix    # real/ann_1.mp4 is ann\n"
        f"or fill in the `speaker` column of {manifest}. Only if nobody is in two videos, turn off "
        f"gate.need_speakers in {PARAMS} instead."
    )


def require_speakers(root: Path, params: Params) -> None:
    """Of the sets that the gate judges on, so that it does not refuse after all of the work."""
    judged = "all" if any(each.use == "all" for each in params.datasets.values()) else "train"
    for name, dataset in params.datasets.items() if params.gate.need_speakers else ():
        # One that is not here is yet to be drawn or pulled.
        if dataset.use != judged or not (file := root / dataset.manifest).exists():
            continue
        if count := unnamed(read_manifest(find_manifest(file))).sum():
            raise LiptellError(
                f"{count} videos of '{name}' name no speaker, so the gate would refuse the "
                f"model. Name them first:\n{how_to_name(name, dataset.manifest)}"
            )


def name_speakers(root: Path, name: str, rule: Rule) -> pd.DataFrame:
    """Fill in the names that a set's manifest lacks, from its paths. Returns the manifest."""
    datasets, manifest = read_params(root / PARAMS).datasets, DATA / f"{name}.csv"
    if name not in datasets:
        raise LiptellError(f"There is no data set '{name}'. {PARAMS} lists: {', '.join(datasets)}")
    if datasets[name].manifest != manifest:
        raise LiptellError(f"{datasets[name].manifest} is your own file, so name them there.")
    table = read_manifest(root / manifest)
    table["path"] = table["path"].str.removeprefix(f"{root / DATA}/")
    lacking = unnamed(table)
    table.loc[lacking, "speaker"] = [_speaker(path, rule) for path in table["path"][lacking]]
    write_manifest(table, root / manifest)
    dvc_add(root, root / manifest, {})
    return table


def _speaker(path: str, rule: Rule) -> str:
    *folders, file = PurePosixPath(path.lower()).parts[1:]
    if rule == "folder":
        names, needed = set(folders) - NOT_PEOPLE, "exactly one folder beside real/ or fake/"
    else:
        names, needed = set(file.split("_")[:-1][:1]) - {"", *LABELS}, "a name before a `_`"
    if len(names) != 1:
        raise LiptellError(f"Nothing was changed, since {DATA / path} does not have {needed}.")
    return names.pop()
