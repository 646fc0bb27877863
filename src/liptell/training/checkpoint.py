"""Everything that an interrupted run needs to go on as if nothing had happened."""

import io
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import torch
from torch import Tensor

from liptell.core.files import write_bytes


@dataclass
class Progress:
    step: int = 0
    history: list[dict[str, float]] = field(default_factory=list)
    """A row a validation."""
    best: dict[str, Tensor] = field(default_factory=dict)
    """The weights at the row with the lowest `val_objective`."""
    sums: dict[str, float] = field(default_factory=dict)
    """Of the training losses since the last row."""

    @property
    def best_row(self) -> dict[str, float]:
        return min(self.history, key=lambda row: row["val_objective"])

    @property
    def rows_since_best(self) -> int:
        return len(self.history) - 1 - self.history.index(self.best_row) if self.history else 0

    def save(self, path: Path, module: torch.nn.Module, optimizer: torch.optim.Optimizer) -> None:
        content = io.BytesIO()  # writing to a file itself, torch does not say that a disk is full
        torch.save((vars(self), module.state_dict(), optimizer.state_dict()), content)
        write_bytes(path, content.getbuffer())

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls(**torch.load(path, "cpu", weights_only=True)[0])

    @classmethod
    def resume(cls, path: Path, module: torch.nn.Module, optimizer: torch.optim.Optimizer) -> Self:
        if not path.exists():
            return cls()
        fields, weights, moments = torch.load(path, "cpu", weights_only=True)
        module.load_state_dict(weights)
        optimizer.load_state_dict(moments)
        return cls(**fields)
