"""Single entries of a safetensors file, as views of its memory map.

The library parses a whole header to open a file. Shuffled reading of a large store opens one for
nearly every clip, so here the header is only searched.
"""

import json
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from liptell.core.errors import LiptellError

_value_at = json.JSONDecoder().raw_decode


class MappedShard:
    def __init__(self, path: Path) -> None:
        import torch  # whose map, unlike Python's, does not keep the file open

        file = torch.from_file(str(path), size=path.stat().st_size, dtype=torch.uint8).numpy()
        start = 8 + int.from_bytes(file[:8].data, "little")
        self._damaged = f"{path} is cut short. Delete it, and run its stage again."
        if start > len(file):
            raise LiptellError(self._damaged)
        self._header, self._data = str(file[8:start].data, "utf-8"), file[start:]

    def entry(self, digest: str) -> dict[str, NDArray[Any]]:
        arrays, at = {}, 0
        while (at := self._header.find(f'"{digest}/', at)) >= 0:
            name, at = _value_at(self._header, at)
            tensor, at = _value_at(self._header, at + len(":"))
            start, end = tensor["data_offsets"]
            if end > len(self._data):
                raise LiptellError(self._damaged)
            values = self._data[start:end].view(_dtype(tensor["dtype"]))
            arrays[name.partition("/")[2]] = values.reshape(tensor["shape"])
        return arrays


def _dtype(name: str) -> str:
    """NumPy's name for such as F32."""
    return "?" if name == "BOOL" else f"<{name[0].lower()}{int(name[1:]) // 8}"
