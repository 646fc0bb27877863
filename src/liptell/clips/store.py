"""Clips in shards."""

from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import numpy as np

from liptell.clips.clip import Clip, Findings, Frames
from liptell.clips.shards import Arrays, Shards


def clip_arrays(clip: Clip) -> Arrays:
    """A clip as an entry of a store."""
    findings = np.frombuffer(clip.findings.model_dump_json().encode(), np.uint8)
    arrays: Arrays = {"audio": clip.audio, "findings": findings}
    for view, frames in clip.frames.items():
        arrays[f"{view.name}/data"] = np.asarray(frames.data)
        arrays[f"{view.name}/offsets"] = frames.offsets
    return arrays


def stored_findings(arrays: Arrays) -> Findings:
    return Findings.model_validate_json(arrays["findings"].tobytes())


class ClipStore(Mapping[str, Clip]):
    """The clips in one or more folders of shards with one specification, by key."""

    def __init__(self, *folders: Path, features: Iterable[Path] = ()) -> None:
        stores = [Shards(folder) for folder in folders]
        self.spec = stores[0].spec
        self.digests = ChainMap(*(store.digests for store in stores))
        """Of each clip's content."""
        self._entries: Mapping[str, Arrays] = ChainMap(*stores)  # type: ignore[arg-type]
        self._features = [Shards(folder) for folder in features]

    def __getitem__(self, key: str) -> Clip:
        arrays = self._entries[key]
        frames = {
            view: Frames(arrays[f"{view.name}/data"], arrays[f"{view.name}/offsets"])
            for view in self.spec.views
            if f"{view.name}/data" in arrays  # a video that is only pretrained on has fewer
        }
        features = {name: x for each in self._features for name, x in each.get(key, {}).items()}
        return Clip(frames, arrays["audio"], stored_findings(arrays), features)

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)
