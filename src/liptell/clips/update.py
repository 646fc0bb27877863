"""Bringing a folder of shards up to date, making only what it lacks.

Entries are kept by stamp: a hash of everything that they were made from. So nothing is served
stale, and a run that was killed goes on from its last whole shard.
"""

import hashlib
import shutil
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path

import numpy as np
from safetensors.numpy import save

from liptell.clips.shards import INDEX, LEDGER, Arrays, Index, Ledger, ShardFile, read_ledgers
from liptell.clips.spec import ClipSpec
from liptell.core.errors import MediaError
from liptell.core.files import atomic

SHARD_BYTES = 512 * 2**20
SHARD_SECONDS = 60
"""The most work that a kill can lose."""
MAX_DEAD_SHARE = 0.2
MAX_SMALL_SHARDS = 16
LASTING = {"empty", "too_large", "too_long", "unsupported", "unreadable"}
"""Failures that are the file's own. Others, such as a crash, may be the machine's."""

Outcome = Arrays | MediaError


def stamp(*sources: object) -> str:
    return hashlib.sha256(repr(sources).encode()).hexdigest()[:32]


def update_shards(
    folder: Path,
    spec: ClipSpec,
    stamps: Mapping[str, str],
    make: Callable[[list[str]], Iterable[Outcome]],
    shard_bytes: int = SHARD_BYTES,
) -> dict[str, MediaError]:
    """Leave `folder` with an entry for each key of `stamps`, or return the reason why not.

    `make` is given the keys that are not there yet, if any, and yields their outcomes in order.
    """
    folder.mkdir(parents=True, exist_ok=True)
    (folder / INDEX).unlink(missing_ok=True)  # until the end, nobody may take this for a store
    wanted = {stamp: key for key, stamp in stamps.items()}
    ledgers = _compact(folder, read_ledgers(folder), set(wanted), shard_bytes)
    held = {stamp for ledger in ledgers.values() for stamp in (*ledger.digests, *ledger.failures)}
    errors: dict[str, MediaError] = {}

    def made(missing: list[str]) -> Iterator[tuple[str, Outcome]]:
        for stamp, outcome in zip(missing, make([wanted[s] for s in missing]), strict=True):
            if isinstance(outcome, MediaError) and outcome.code not in LASTING:
                errors[stamp] = outcome
            else:
                yield stamp, outcome

    if missing := [stamp for stamp in wanted if stamp not in held]:
        ledgers |= _write(folder, made(missing), shard_bytes)
        ledgers = _compact(folder, ledgers, set(wanted), shard_bytes)
    digests: dict[str, str] = {}
    for ledger in ledgers.values():
        digests |= ledger.digests
        errors |= {stamp: MediaError(*cause) for stamp, cause in ledger.failures.items()}
    index = Index(spec=spec, digests={k: digests[s] for k, s in stamps.items() if s in digests})
    with atomic(folder / INDEX) as draft:
        draft.write_text(index.model_dump_json(), "utf-8")
    return {key: errors[stamp] for key, stamp in stamps.items() if stamp not in digests}


def _compact(
    folder: Path, ledgers: dict[Path, Ledger], wanted: set[str], shard_bytes: int
) -> dict[Path, Ledger]:
    """Rewrite the shards that are too dead or too many and small, and delete all else."""
    homes = {s: shard for shard, held in ledgers.items() for s in (*held.digests, *held.failures)}
    live: dict[Path, list[str]] = {}
    for stamp, shard in homes.items():
        if stamp in wanted:
            live.setdefault(shard, []).append(stamp)

    def size(shard: Path, stamps: Iterable[str]) -> int:
        ledger = ledgers[shard]
        return sum(ledger.sizes[ledger.digests[s]] for s in stamps if s in ledger.digests)

    sizes = {shard: size(shard, ledgers[shard].digests) for shard in live}
    moving = {s for s in live if size(s, live[s]) < (1 - MAX_DEAD_SHARE) * sizes[s]}
    if len(small := {s for s in live if sizes[s] < shard_bytes / 8}) > MAX_SMALL_SHARDS:
        moving |= small

    def survivors() -> Iterator[tuple[str, Outcome]]:
        for shard in sorted(moving):
            file, ledger = ShardFile(shard), ledgers[shard]
            for stamp in live[shard]:
                cause = ledger.failures.get(stamp)
                yield stamp, MediaError(*cause) if cause else file.entry(ledger.digests[stamp])

    kept = {shard: ledgers[shard] for shard in live if shard not in moving}
    kept |= _write(folder, survivors(), shard_bytes)
    for path in list(folder.iterdir()):
        if path.is_dir():  # a write that was cut short
            shutil.rmtree(path)
        elif path.with_suffix(".safetensors") not in kept:
            path.unlink()
    return kept


def _write(
    folder: Path, outcomes: Iterable[tuple[str, Outcome]], shard_bytes: int
) -> dict[Path, Ledger]:
    """Write outcomes as they come, holding one shard in memory."""
    ledgers = {}
    for group in _groups(outcomes, shard_bytes):
        entries = {s: arrays for s, arrays in group.items() if not isinstance(arrays, MediaError)}
        digests = {stamp: _digest(arrays) for stamp, arrays in entries.items()}
        ledger = Ledger(
            digests=digests,
            failures={
                s: (e.code, e.message) for s, e in group.items() if isinstance(e, MediaError)
            },
            sizes={digests[stamp]: _size(arrays) for stamp, arrays in entries.items()},
        )
        tensors = {f"{digests[s]}/{name}": x for s in entries for name, x in entries[s].items()}
        shard = folder / f"shard-{stamp(ledger)[:16]}.safetensors"
        with atomic(shard) as draft:
            draft.write_bytes(save(tensors))
        with atomic(shard.with_suffix(LEDGER)) as draft:
            draft.write_text(ledger.model_dump_json(), "utf-8")
        ledgers[shard] = ledger
    return ledgers


def _groups(outcomes: Iterable[tuple[str, Outcome]], limit: int) -> Iterator[dict[str, Outcome]]:
    group, size, began = {}, 0, time.monotonic()
    for stamp, outcome in outcomes:
        group[stamp] = outcome
        size += 0 if isinstance(outcome, MediaError) else _size(outcome)
        if size >= limit or time.monotonic() - began > SHARD_SECONDS:
            yield group
            group, size, began = {}, 0, time.monotonic()
    if group:
        yield group


def _size(arrays: Arrays) -> int:
    return sum(array.nbytes for array in arrays.values())


def _digest(arrays: Arrays) -> str:
    total = hashlib.sha256()
    for name, array in sorted(arrays.items()):
        total.update(f"{name} {array.dtype} {array.shape}".encode())
        total.update(np.ascontiguousarray(array).data)
    return total.hexdigest()[:32]
