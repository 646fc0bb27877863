"""Each fast path against the plain operation that it stands for."""

import copy

import numpy as np
import openvino
import pytest
import torch
from torch.nn import functional

from liptell.detectors.x3a.depthwise import Depthwise
from liptell.inference.graphs import compile_graph
from liptell.inference.quantise import MIN_KEYS, quantise
from liptell.nn import attention
from liptell.nn.compiling import compile_blocks
from liptell.nn.device import has_bf16
from liptell.nn.transformer import WORTH_COMPILING, Transformer


def with_gradients(output, *inputs):
    weights = torch.randn(output.shape, generator=torch.Generator().manual_seed(0))
    return [output, *torch.autograd.grad((output * weights).sum(), inputs)]


def distance(ours, plain):
    return max(((x - y).norm() / y.norm()).item() for x, y in zip(ours, plain, strict=True))


@pytest.mark.parametrize("shape", [(6, 8, 8), (1, 7, 5), (2, 1, 1)])
@pytest.mark.parametrize(
    ("kernel", "stride"), [((3, 3, 3), (1, 1, 1)), ((3, 3, 3), (1, 2, 2)), ((5, 1, 1), (1, 1, 1))]
)
def test_depthwise_gradients(shape, kernel, stride):
    layer, x = Depthwise(5, kernel, stride), torch.randn(2, 5, *shape, requires_grad=True)
    plain = with_gradients(torch.nn.Conv3d.forward(layer, x), x, layer.weight)
    assert distance(with_gradients(layer(x), x, layer.weight), plain) < 1e-5
    with torch.autocast("cpu", torch.bfloat16):
        output = layer(x)
    assert distance(with_gradients(output, x, layer.weight), plain) < 0.02


def test_attention_in_pieces(monkeypatch):
    monkeypatch.setattr(attention, "SCORES_AT_ONCE", 4 * attention.MIN_TOKENS**2)
    qkv = torch.randn(3, 2, 3, attention.MIN_TOKENS, 16, requires_grad=True)
    plain = with_gradients(functional.scaled_dot_product_attention(*qkv), qkv)
    assert distance(with_gradients(attention.attend(*qkv.bfloat16()), qkv), plain) < 0.02


@pytest.mark.skipif(not has_bf16(torch.device("cpu")), reason="int8 is used only beside bf16")
def test_int8_attention_bears_what_all_keys_share():
    query, key, value = np.random.default_rng(0).normal(size=(3, 1, 2, MIN_KEYS, 64)).astype("f4")
    key[..., 0] += 20
    inputs = [openvino.opset13.parameter(query.shape, np.float32) for _ in range(3)]
    graph = openvino.Model(openvino.opset13.scaled_dot_product_attention(*inputs), inputs)
    quantise(graph)
    assert "FakeQuantize" in [node.get_type_name() for node in graph.get_ops()]
    ours = torch.from_numpy(compile_graph(graph, "int8").infer([query, key, value])[0])
    plain = functional.scaled_dot_product_attention(*map(torch.from_numpy, (query, key, value)))
    assert distance([ours], [plain]) < 0.03


def test_like_blocks_are_compiled_as_one_graph():
    graphs = []

    def backend(graph, _inputs):
        graphs.append(graph)
        return graph

    plain, x = Transformer(8, (4,), WORTH_COMPILING, 3, 2), torch.randn(2, 4, 8)
    compile_blocks(fast := copy.deepcopy(plain))
    with torch.compiler.set_stance(force_backend=backend):
        assert distance([fast(x)], [plain(x)]) < 1e-6
    assert len(graphs) == 1
