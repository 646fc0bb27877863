"""Arrays by key, in a few large safetensors files that are memory-mapped and never loaded whole.

`index.json` gives the digest of each key's entry. So it stands for the folder's content, however
that is spread over shards. Beside each shard, a ledger says which entries it holds.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Literal, cast

from numpy.typing import NDArray
from safetensors import safe_open

from liptell.clips.mapped import MappedShard
from liptell.clips.spec import ClipSpec
from liptell.core.schema import Record, explained

INDEX = "index.json"
LEDGER = ".json"
MAX_OPEN = 256
"""A mapped shard costs page tables, in every process that reads it."""

Arrays = dict[str, NDArray[Any]]


class Index(Record):
    format: Literal[2] = 2
    spec: ClipSpec
    digests: dict[str, str]


class Ledger(Record):
    """A stamp stands for everything that an entry was made from."""

    digests: dict[str, str]
    """By stamp."""
    failures: dict[str, tuple[str, str]]
    """By stamp: the code and the message of what could not be made."""
    sizes: dict[str, int]
    """By digest."""


def read_ledgers(folder: Path) -> dict[Path, Ledger]:
    """By shard. A ledger is written after its shard, so a shard without one is unfinished."""
    ledgers = {}
    for shard in sorted(folder.glob("*.safetensors")):
        if (file := shard.with_suffix(LEDGER)).exists():
            with explained(file):
                ledgers[shard] = Ledger.model_validate_json(file.read_bytes())
    return ledgers


class ShardFile:
    """For copying out many entries."""

    def __init__(self, path: Path) -> None:
        self._file = cast("Any", safe_open(path, "np"))  # its stubs have no types
        self._names = defaultdict(list)
        for tensor in self._file.keys():  # noqa: SIM118
            digest, _, name = tensor.partition("/")
            self._names[digest].append(name)

    def entry(self, digest: str, *names: str) -> Arrays:
        """The arrays with these names; with no names, all."""
        names = names or tuple(self._names[digest])
        return {name: self._file.get_tensor(f"{digest}/{name}") for name in names}


class Shards(Mapping[str, Arrays]):
    def __init__(self, folder: Path) -> None:
        with explained(folder / INDEX):
            index = Index.model_validate_json((folder / INDEX).read_bytes())
        self.spec, self.digests = index.spec, index.digests
        ledgers = read_ledgers(folder.absolute())
        self._places = {digest: shard for shard, held in ledgers.items() for digest in held.sizes}
        sizes = {digest: size for held in ledgers.values() for digest, size in held.sizes.items()}
        self.nbytes = sum(sizes[digest] for digest in set(self.digests.values()))

    def __getitem__(self, key: str) -> Arrays:
        return self._open(self._places[self.digests[key]]).entry(self.digests[key])

    @cached_property
    def _open(self) -> Callable[[Path], MappedShard]:
        return lru_cache(MAX_OPEN)(MappedShard)

    def skim(self, *names: str) -> dict[str, Arrays]:
        """Copies of some small arrays, of every key."""
        wanted = defaultdict(list)
        found: dict[str, Arrays] = {}
        for digest in self.digests.values():
            wanted[self._places[digest]].append(digest)
        for shard, digests in wanted.items():
            file = ShardFile(shard)
            found |= {digest: file.entry(digest, *names) for digest in digests}
        return {key: found[digest] for key, digest in self.digests.items()}

    def __contains__(self, key: object) -> bool:
        return key in self.digests

    def __iter__(self) -> Iterator[str]:
        return iter(self.digests)

    def __len__(self) -> int:
        return len(self.digests)

    def __getstate__(self) -> dict[str, Any]:
        """Each loader process maps the shards for itself."""
        return {name: value for name, value in vars(self).items() if name != "_open"}
