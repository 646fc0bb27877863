"""Rewriting an OpenVINO graph's largest matrix products in int8.

Each token is scaled by its own peak as it passes, so no calibration data is needed and no unusual
video can be clipped.
"""

import numpy as np
import openvino as ov
from openvino import opset13 as ops
from openvino.passes import ConstantFolding, Manager

MIN_WEIGHTS = 100_000
MIN_KEYS = 1000
"""Smaller products gain less than rounding their inputs costs."""


def quantise(graph: ov.Model) -> None:
    passes = Manager()
    passes.register_pass(ConstantFolding())
    passes.run_passes(graph)
    rewrites = {"MatMul": _linear, "ScaledDotProductAttention": _attention}
    for node in graph.get_ordered_ops():
        if (rewrite := rewrites.get(node.get_type_name())) and (result := rewrite(node)):
            for user in node.output(0).get_target_inputs():
                user.replace_source_output(result.output(0))
    graph.validate_nodes_and_infer_types()


def _linear(node: ov.Node) -> ov.Node | None:
    constant = node.input_value(1).get_node()
    if constant.get_type_name() != "Constant" or constant.data.size < MIN_WEIGHTS:
        return None
    if (attributes := node.get_attributes())["transpose_a"]:  # it mixes tokens, not channels
        return None
    weights = constant.data if attributes["transpose_b"] else constant.data.T
    steps = np.abs(weights).max(1, keepdims=True).clip(1e-12) / np.float32(127)
    whole = ops.convert(ops.constant(np.round(weights / steps).astype(np.int8)), "f32")
    tokens, peaks = _rounded(node.input_value(0), -1)
    product = ops.matmul(tokens, ops.multiply(whole, steps), False, True)
    # OpenVINO keeps in fp32 whatever reaches the output without passing a matrix product.
    return ops.multiply(product, ops.matmul(peaks, np.ones((1, 1), np.float32), False, False))


def _attention(node: ov.Node) -> ov.Node | None:
    """Only queries times keys: most of the weights that follow would round to nothing."""
    query, key, value, *mask_or_scale = node.input_values()
    *_, keys, width = (size.get_min_length() for size in key.partial_shape)
    if keys < MIN_KEYS or mask_or_scale or node.get_attributes()["causal"]:
        return None
    # What all keys share is most of their size, and the softmax cancels it.
    key = ops.subtract(key, ops.reduce_mean(key, np.array([-2]), True))
    (query, query_peaks), (key, key_peak) = _rounded(query, -1), _rounded(key, -2, -1)
    scales = ops.multiply(ops.multiply(query_peaks, key_peak), np.float32(width**-0.5))
    scores = ops.multiply(ops.matmul(query, key, False, True), scales)
    return ops.matmul(ops.softmax(scores, -1), value, False, False)


def _rounded(x: ov.Node, *axes: int) -> tuple[ov.Node, ov.Node]:
    """`x` as 8-bit shares of its peaks along `axes`, and those peaks."""
    highest, lowest = (each(x, np.array(axes), True) for each in (ops.reduce_max, ops.reduce_min))
    peaks = ops.maximum(ops.maximum(highest, ops.negative(lowest)), np.float32(1e-6))
    limits = np.float32(-128 / 127), np.float32(1)
    return ops.fake_quantize(ops.divide(x, peaks), *limits, *limits, 256), peaks
