"""AASIST's graph layers. Nodes are (batch, nodes, width): moments in time, or frequency bands."""

import torch
from torch import Tensor, nn
from torch.nn import functional


def _scorer(width: int) -> nn.Parameter:
    return nn.Parameter(nn.init.xavier_normal_(torch.empty(width, 1)))


class Attend(nn.Module):
    """Each query gathers the nodes, weighed by what the product of the two looks like."""

    def __init__(self, inputs: int, outputs: int, temperature: float) -> None:
        super().__init__()
        self.temperature = temperature
        self.compare, self.gathered, self.own = (nn.Linear(inputs, outputs) for _ in range(3))

    def forward(self, queries: Tensor, nodes: Tensor, scorers: Tensor) -> Tensor:
        """`scorers` is (outputs,) for all pairs, or (queries, nodes, outputs)."""
        pairs = torch.tanh(self.compare(queries[:, :, None] * nodes[:, None]))
        weights = ((pairs * scorers).sum(-1) / self.temperature).softmax(-1)
        out: Tensor = self.gathered(weights @ nodes) + self.own(queries)
        return out


class GraphAttention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.dropout = nn.Dropout(0.2)
        self.to_nodes = Attend(width, width, temperature=2)
        self.scorer = _scorer(width)
        self.norm = nn.BatchNorm1d(width)

    def forward(self, nodes: Tensor) -> Tensor:
        nodes = self.dropout(nodes)
        return functional.selu(self.norm(self.to_nodes(nodes, nodes, self.scorer[:, 0]).mT).mT)


class GraphPool(nn.Module):
    """Keeps the nodes with the highest gates."""

    def __init__(self, width: int, kept: float) -> None:
        super().__init__()
        self.kept = kept
        self.dropout = nn.Dropout(0.3)
        self.proj = nn.Linear(width, 1)

    def forward(self, nodes: Tensor) -> Tensor:
        gates = torch.sigmoid(self.proj(self.dropout(nodes)))
        best = gates.topk(max(int(self.kept * nodes.shape[1]), 1), dim=1).indices
        return (nodes * gates).gather(1, best.expand(-1, -1, nodes.shape[2]))


class MixedAttention(nn.Module):
    """Attention over both kinds of node at once, and from a master node to them all."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.from_moments, self.from_bands = nn.Linear(inputs, inputs), nn.Linear(inputs, inputs)
        self.dropout = nn.Dropout(0.2)
        self.to_nodes, self.to_master = (Attend(inputs, outputs, temperature=100) for _ in range(2))
        self.moment_scorer, self.mixed_scorer, self.band_scorer, self.master_scorer = (
            _scorer(outputs) for _ in range(4)
        )
        self.norm = nn.BatchNorm1d(outputs)

    def forward(
        self, moments: Tensor, bands: Tensor, master: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        count = moments.shape[1]
        nodes = self.dropout(torch.cat([self.from_moments(moments), self.from_bands(bands)], dim=1))
        is_band = (torch.arange(nodes.shape[1], device=nodes.device) >= count).long()
        scorers = torch.cat([self.moment_scorer, self.mixed_scorer, self.band_scorer], dim=1).T
        by_pair = functional.one_hot(is_band[:, None] + is_band, 3).to(scorers) @ scorers
        out = functional.selu(self.norm(self.to_nodes(nodes, nodes, by_pair).mT).mT)
        return (
            out[:, :count],
            out[:, count:],
            self.to_master(master, nodes, self.master_scorer[:, 0]),
        )


class Branch(nn.Module):
    def __init__(self, inputs: int, outputs: int, kept: float) -> None:
        super().__init__()
        self.master = nn.Parameter(torch.randn(1, 1, inputs))
        self.first, self.second = MixedAttention(inputs, outputs), MixedAttention(outputs, outputs)
        self.pool_moments, self.pool_bands = GraphPool(outputs, kept), GraphPool(outputs, kept)
        self.dropout = nn.Dropout(0.2)

    def forward(self, moments: Tensor, bands: Tensor) -> list[Tensor]:
        """The moments, the bands and the master."""
        moments, bands, master = self.first(moments, bands, self.master)
        pooled = self.pool_moments(moments), self.pool_bands(bands), master
        return [
            self.dropout(x + more) for x, more in zip(pooled, self.second(*pooled), strict=True)
        ]
