"""From a method of a torch module to an OpenVINO graph, so that no network is written twice.

Exporting patches torch for the whole process, so this runs in one of its own.
"""

import pickle
import warnings
from pathlib import Path

import openvino as ov
import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves

from liptell.bundle import Precision
from liptell.core.files import atomic
from liptell.inference.graphs import GRAPH, compile_graph
from liptell.inference.quantise import quantise

MAX_ERROR = {"fp32": 1e-4, "bf16": 0.1, "int8": 0.15}
"""Relative. It finds faults; whether rounding moves scores is for validation to say."""


class _Method(nn.Module):
    def __init__(self, owner: nn.Module, name: str) -> None:
        super().__init__()
        self.owner, self.name = owner, name

    def forward(self, *inputs: Tensor) -> object:
        return getattr(type(self.owner), self.name)(self.owner, *inputs)


def export(pickled: bytes, name: str, axis: int | None, precision: Precision, folder: Path) -> None:
    """`pickled` is the module and one row of each input. Only their `axis` may vary afterwards.

    OpenVINO has been seen to compile a sound graph into a wrong one. So the result is compared with
    torch's, and if it is wrong the folder is left empty.
    """
    owner, rows = pickle.loads(pickled)
    method = _Method(owner, name).eval()
    # An axis of length 1 would be taken as fixed.
    inputs = tuple(torch.cat([x, x]) if axis == 0 else x for x in rows)
    varying = None if axis is None else (tuple({axis: torch.export.Dim.DYNAMIC} for _ in inputs),)
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        program = torch.export.export(method, inputs, dynamic_shapes=varying)
        unknown_to_openvino = {torch.ops.aten.mT.default: lambda x: x.transpose(-1, -2)}
        graph = ov.convert_model(program.run_decompositions(unknown_to_openvino))
        expected = tree_leaves(method(*inputs))
    shapes = ([-1 if i == axis else size for i, size in enumerate(x.shape)] for x in inputs)
    graph.reshape(dict(enumerate(shapes)))
    if precision == "int8":
        quantise(graph)
    found = compile_graph(graph, precision).infer([x.numpy() for x in inputs]).to_tuple()
    sound = all(
        (torch.from_numpy(ours) - exact).norm() <= MAX_ERROR[precision] * exact.norm()
        for ours, exact in zip(found, expected, strict=True)
    )
    with atomic(folder) as draft:
        draft.mkdir()
        if sound:
            ov.save_model(graph, draft / GRAPH, compress_to_fp16=False)
