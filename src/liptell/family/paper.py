"""How a family describes its paper's tables: as `TABLES`, in an optional `paper.py`."""

from typing import Literal, NamedTuple

Figure = Literal["auc", "average_precision", "accuracy"]
Reading = Literal["model", "video", "audio", "max", "decisions"]
"""The model's own score, one stream's, the larger of the two, or an OR of their verdicts."""


class Row(NamedTuple):
    name: str
    published: tuple[float | None, ...]
    """The paper's figures, in its unit. None where we do not know one."""
    data: str = "fakeavceleb"
    """The layout of the set that it learns from."""
    holdout: float | None = 0.3
    """The share of that set's speakers to test on. With None, its own test split."""
    test_on: str | None = None
    """The layout of another set, which is tested instead."""
    leave_out: tuple[str, ...] = ()
    """Categories. Each in turn is tested and not learned from, and the row is their mean."""
    ablation: str = ""
    reading: Reading = "model"


class Table(NamedTuple):
    title: str
    figures: tuple[Figure, ...]
    rows: tuple[Row, ...]
    percent: bool = False
