"""Arrays by key, in a few large safetensors files that are memory-mapped and never loaded whole."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal

from numpy.typing import NDArray
from safetensors import safe_open
from safetensors.numpy import save

from liptell.clips.spec import ClipSpec
from liptell.core.files import atomic
from liptell.core.schema import Record, explained

SHARD_BYTES = 512 * 2**20
INDEX = "index.json"

Arrays = dict[str, NDArray[Any]]


class Shard(Record):
    file: str
    sha256: str
    """Makes the index stand for the whole folder's content."""
    keys: list[str]


class Index(Record):
    format: Literal[1] = 1
    spec: ClipSpec
    arrays: list[str]
    """The names of the arrays that every key has."""
    shards: list[Shard]


def write_shards(
    folder: Path,
    spec: ClipSpec,
    entries: Iterable[tuple[str, Arrays]],
    shard_bytes: int = SHARD_BYTES,
) -> None:
    """Write entries as they come, holding one shard in memory."""
    shards: list[Shard] = []
    names: list[str] = []
    with atomic(folder) as draft:
        draft.mkdir()
        for group in _groups(entries, shard_bytes):
            names = list(group[0][1])
            content = save(
                {
                    f"{i}/{name}": x
                    for i, (_, arrays) in enumerate(group)
                    for name, x in arrays.items()
                }
            )
            file = f"shard-{len(shards):05d}.safetensors"
            (draft / file).write_bytes(content)
            keys = [key for key, _ in group]
            shards.append(Shard(file=file, sha256=hashlib.sha256(content).hexdigest(), keys=keys))
        (draft / INDEX).write_text(
            Index(spec=spec, arrays=names, shards=shards).model_dump_json(), "utf-8"
        )


def _groups(
    entries: Iterable[tuple[str, Arrays]], limit: int
) -> Iterator[list[tuple[str, Arrays]]]:
    group, size = [], 0
    for entry in entries:
        group.append(entry)
        size += sum(array.nbytes for array in entry[1].values())
        if size >= limit:
            yield group
            group, size = [], 0
    if group:
        yield group


class Shards(Mapping[str, Arrays]):
    def __init__(self, folder: Path) -> None:
        with explained(folder / INDEX):
            index = Index.model_validate_json((folder / INDEX).read_bytes())
        self.spec, self._folder, self._names = index.spec, folder.absolute(), index.arrays
        self._places = {
            key: (shard.file, i) for shard in index.shards for i, key in enumerate(shard.keys)
        }
        self._open: dict[str, Any] = {}

    def __getitem__(self, key: str) -> Arrays:
        file, number = self._places[key]
        if file not in self._open:
            # Through torch, safetensors maps the file; through NumPy it would copy each array.
            self._open[file] = safe_open(self._folder / file, "pt")
        return {
            name: self._open[file].get_tensor(f"{number}/{name}").numpy() for name in self._names
        }

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_open": {}}  # each loader process maps the shards for itself
