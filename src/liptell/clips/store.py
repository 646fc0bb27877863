"""Many clips in a few large safetensors shards, which are memory-mapped and never loaded whole."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open
from safetensors.numpy import save

from liptell.clips.clip import Clip, Findings, Frames
from liptell.clips.spec import ClipSpec
from liptell.core.files import atomic
from liptell.core.schema import Record, explained

SHARD_BYTES = 512 * 2**20
INDEX = "index.json"


class Shard(Record):
    file: str
    sha256: str
    """Makes the index stand for the whole store's content."""
    keys: list[str]


class Index(Record):
    format: Literal[1] = 1
    spec: ClipSpec
    shards: list[Shard]


def write_store(
    folder: Path, spec: ClipSpec, clips: Iterable[tuple[str, Clip]], shard_bytes: int = SHARD_BYTES
) -> None:
    """Write (key, clip) pairs as they come, holding one shard in memory."""
    shards: list[Shard] = []
    with atomic(folder) as draft:
        draft.mkdir()
        for keys, arrays in _fill_shards(clips, shard_bytes):
            file, content = f"shard-{len(shards):05d}.safetensors", save(arrays)
            (draft / file).write_bytes(content)
            shards.append(Shard(file=file, sha256=hashlib.sha256(content).hexdigest(), keys=keys))
        (draft / INDEX).write_text(Index(spec=spec, shards=shards).model_dump_json(), "utf-8")


def _fill_shards(
    clips: Iterable[tuple[str, Clip]], shard_bytes: int
) -> Iterator[tuple[list[str], dict[str, NDArray[Any]]]]:
    keys: list[str] = []
    arrays: dict[str, NDArray[Any]] = {}
    size = 0
    for key, clip in clips:
        findings = np.frombuffer(clip.findings.model_dump_json().encode(), np.uint8)
        parts: dict[str, NDArray[Any]] = {"audio": clip.audio, "findings": findings}
        for view, frames in clip.frames.items():
            parts |= {f"{view.name}/data": frames.data, f"{view.name}/offsets": frames.offsets}
        arrays |= {f"{len(keys)}/{name}": array for name, array in parts.items()}
        keys.append(key)
        size += sum(array.nbytes for array in parts.values())
        if size >= shard_bytes:
            yield keys, arrays
            keys, arrays, size = [], {}, 0
    if keys:
        yield keys, arrays


class ClipStore(Mapping[str, Clip]):
    """The clips that `write_store` wrote, by key."""

    def __init__(self, folder: Path) -> None:
        with explained(folder / INDEX):
            index = Index.model_validate_json((folder / INDEX).read_bytes())
        self.folder = folder
        self.spec = index.spec
        self._places = {
            key: (shard.file, number)
            for shard in index.shards
            for number, key in enumerate(shard.keys)
        }
        self._open: dict[str, Any] = {}

    def __getitem__(self, key: str) -> Clip:
        file, number = self._places[key]
        if file not in self._open:
            # Through torch, safetensors maps the file; through NumPy it would copy each array.
            self._open[file] = safe_open(self.folder / file, "pt")

        def part(name: str) -> Any:
            return self._open[file].get_tensor(f"{number}/{name}").numpy()

        frames = {
            view: Frames(part(f"{view.name}/data"), part(f"{view.name}/offsets"))
            for view in self.spec.views
        }
        return Clip(frames, part("audio"), Findings.model_validate_json(part("findings").tobytes()))

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_open": {}}  # each loader process maps the shards for itself
