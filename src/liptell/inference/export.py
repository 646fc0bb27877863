"""From a method of a torch module to an OpenVINO graph, so that no network is written twice.

Exporting patches torch for the whole process, so this runs in one of its own.
"""

import pickle
import warnings
from pathlib import Path

import numpy as np
import openvino as ov
import torch
from openvino import opset13 as ops
from openvino.passes import ConstantFolding, Manager
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves

from liptell.bundle import Precision
from liptell.core.files import atomic
from liptell.inference.graphs import GRAPH, compile_graph

MIN_QUANTISED_WEIGHTS = 100_000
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
        _quantise(graph)
    found = compile_graph(graph, precision).infer([x.numpy() for x in inputs]).to_tuple()
    sound = all(
        (torch.from_numpy(ours) - exact).norm() <= MAX_ERROR[precision] * exact.norm()
        for ours, exact in zip(found, expected, strict=True)
    )
    with atomic(folder) as draft:
        draft.mkdir()
        if sound:
            ov.save_model(graph, draft / GRAPH, compress_to_fp16=False)


def _quantise(graph: ov.Model) -> None:
    """Make the large linear layers int8.

    Each token is scaled by its own peak as it passes, so no calibration data is needed and no
    unusual video can be clipped.
    """
    passes = Manager()
    passes.register_pass(ConstantFolding())
    passes.run_passes(graph)
    for node in graph.get_ordered_ops():
        if node.get_type_name() != "MatMul":
            continue
        tokens, constant = node.input_value(0), node.input_value(1).get_node()
        if constant.get_type_name() != "Constant" or constant.data.size < MIN_QUANTISED_WEIGHTS:
            continue
        weights = constant.data if node.get_attributes()["transpose_b"] else constant.data.T
        steps = np.abs(weights).max(1, keepdims=True).clip(1e-12) / np.float32(127)
        whole = ops.convert(ops.constant(np.round(weights / steps).astype(np.int8)), "f32")
        peaks = ops.maximum(ops.reduce_max(ops.abs(tokens), np.array([-1]), True), np.float32(1e-6))
        limits = np.float32(-128 / 127), np.float32(1)
        rounded = ops.fake_quantize(ops.divide(tokens, peaks), *limits, *limits, 256)
        product = ops.matmul(rounded, ops.multiply(whole, steps), False, True)
        result = ops.multiply(product, peaks).output(0)
        for user in node.output(0).get_target_inputs():
            user.replace_source_output(result)
    graph.validate_nodes_and_infer_types()
