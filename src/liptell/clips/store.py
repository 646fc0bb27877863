"""Clips in shards."""

from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import numpy as np

from liptell.clips.clip import Clip, Findings, Frames
from liptell.clips.shards import SHARD_BYTES, Arrays, Shards, write_shards
from liptell.clips.spec import ClipSpec


def write_store(
    folder: Path, spec: ClipSpec, clips: Iterable[tuple[str, Clip]], shard_bytes: int = SHARD_BYTES
) -> None:
    write_shards(folder, spec, ((key, _arrays(clip)) for key, clip in clips), shard_bytes)


def _arrays(clip: Clip) -> Arrays:
    findings = np.frombuffer(clip.findings.model_dump_json().encode(), np.uint8)
    arrays: Arrays = {"audio": clip.audio, "findings": findings}
    for view, frames in clip.frames.items():
        arrays |= {f"{view.name}/data": frames.data, f"{view.name}/offsets": frames.offsets}
    return arrays


class ClipStore(Mapping[str, Clip]):
    """The clips in one or more folders that `write_store` wrote to one specification, by key."""

    def __init__(self, *folders: Path, features: Iterable[Path] = ()) -> None:
        stores = [Shards(folder) for folder in folders]
        self.spec = stores[0].spec
        self._entries: Mapping[str, Arrays] = ChainMap(*stores)  # type: ignore[arg-type]
        self._features = [Shards(folder) for folder in features]

    def __getitem__(self, key: str) -> Clip:
        arrays = self._entries[key]
        frames = {
            view: Frames(arrays[f"{view.name}/data"], arrays[f"{view.name}/offsets"])
            for view in self.spec.views
        }
        findings = Findings.model_validate_json(arrays["findings"].tobytes())
        features = {name: x for each in self._features for name, x in each.get(key, {}).items()}
        return Clip(frames, arrays["audio"], findings, features)

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)
