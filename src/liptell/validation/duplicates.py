"""Videos in different splits that share a stretch of picture or of sound."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from liptell.clips.marks import FINGERPRINTS, MARK_BITS
from liptell.datasets.splits import REPEATS, UNUSED, WHY

RANKS = {"pretrain": 0, "train": 0, "val": 1, "gate": 2, "test": 3}
"""Of two splits that share a recording, the one of lower rank keeps it."""
WORDS = {"video": "picture", "audio": "sound"}
MAX_DIFFERENCE = 0.17
"""The share of their bits in which two marks of one recording may differ."""
ROUNDS, NEIGHBOURS = 16, 4
BLOCK = 2**13
"""Marks compared at once. So few stay in the processor's cache."""


def set_aside(table: pd.DataFrame, repeats: pd.Series) -> pd.DataFrame:
    """`table` with the rows that `leaks` found unused, and why."""
    table = table.copy()
    table.loc[repeats.index, "split"], table.loc[repeats.index, WHY] = UNUSED, repeats
    return table


def leaks(table: pd.DataFrame) -> pd.Series:
    """For each row that repeats one in a split of lower rank, a phrase that names the other.

    `table` has `path`, `split` and the fingerprints.
    """
    table = table[table["split"].isin(RANKS)]
    ranks = table["split"].map(RANKS).to_numpy(int)
    paths, splits = table["path"].to_numpy(), table["split"].to_numpy()
    found: dict[int, str] = {}
    for stream, column in FINGERPRINTS.items():
        marks, rows = _marks(table[column].tolist(), MARK_BITS[stream] // 8)
        groups = alike(marks)
        keepers = pd.Series(ranks[rows]).groupby(groups).transform("idxmin").to_numpy(int)
        repeats = ranks[rows] > ranks[rows[keepers]]
        for row, other in zip(rows[repeats], rows[keepers[repeats]], strict=True):
            if row not in found:
                found[row] = f"{REPEATS} the {WORDS[stream]} of {paths[other]} ({splits[other]})"
    return pd.Series(found.values(), table.index[list(found)], dtype=str)


def alike(marks: NDArray[np.uint8]) -> NDArray[np.intp]:
    """For each of the (marks, bytes), the number of a group of marks that differ little.

    Marks that agree in most bits agree wholly in some short run of them. Sorting by one run after
    another therefore makes neighbours of them, in n log n time however many are alike.
    """
    count, size = marks.shape
    groups, places = np.arange(count), np.arange(count, dtype=np.uint64)
    for start in range(0, size, size // ROUNDS) if count else ():
        run = marks.take(range(start, start + 4), axis=1, mode="wrap").view(np.uint32).ravel()
        # A stable `argsort`, several times as fast.
        order = np.sort(run.astype(np.uint64) << 32 | places).astype(np.uint32)
        blocks = (order[first : first + BLOCK + NEIGHBOURS] for first in range(0, count, BLOCK))
        links = groups[np.hstack([pair for block in blocks for pair in _close(marks, block)])]
        graph = coo_array((np.ones(links.shape[1], bool), links), (count, count))
        groups = connected_components(graph, directed=False)[1][groups]
    return groups


def _close(marks: NDArray[np.uint8], order: NDArray[np.uint32]) -> Iterator[NDArray[np.uint32]]:
    """(2, pairs): those that differ little, of the marks that are neighbours in `order`."""
    words = marks.view(np.uint64).take(order, 0).T.copy()
    for step in range(1, NEIGHBOURS + 1):
        differing = np.bitwise_count(words[:, step:] ^ words[:, :-step]).sum(0, dtype=np.uint16)
        close = np.flatnonzero(differing <= MAX_DIFFERENCE * 8 * marks.shape[1])
        yield order[[close, close + step]]


def _marks(fingerprints: Sequence[bytes], size: int) -> tuple[NDArray[np.uint8], NDArray[np.intp]]:
    """All the marks, and the number of the fingerprint that each came from."""
    marks = np.frombuffer(b"".join(fingerprints), np.uint8).reshape(-1, size)
    counts = np.array([len(each) // size for each in fingerprints], int)
    return marks, np.arange(len(fingerprints)).repeat(counts)
