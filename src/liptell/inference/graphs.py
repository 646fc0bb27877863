"""Compiling an OpenVINO graph for this processor."""

from pathlib import Path
from typing import Any

import torch

from liptell.bundle import Precision

GRAPH = "graph.xml"


def compile_graph(graph: Path | Any, precision: Precision) -> Any:
    """A request, whose `infer` runs it."""
    import openvino  # which small models, and GPUs, do without

    settings = {
        "INFERENCE_PRECISION_HINT": "f32" if precision == "fp32" else "bf16",
        "INFERENCE_NUM_THREADS": torch.get_num_threads(),
        "ENABLE_CPU_PINNING": False,  # the decoders share these cores
        "ENABLE_HYPER_THREADING": True,
        "CPU_RUNTIME_CACHE_CAPACITY": 200,  # kernels for each length of input add up
    }
    return openvino.Core().compile_model(graph, "CPU", settings).create_infer_request()
