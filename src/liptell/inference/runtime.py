"""Running a network's heavy parts fast: compiled by OpenVINO on a CPU, and by torch on a GPU."""

import hashlib
import inspect
import os
import pickle
import shutil
import threading
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock
from torch import Tensor, nn
from torch.utils._pytree import tree_map

from liptell.bundle import Precision
from liptell.core.errors import LiptellError, MediaError
from liptell.core.progress import console
from liptell.family.contract import Network
from liptell.inference.graphs import GRAPH, compile_graph
from liptell.media.worker import Worker
from liptell.nn.compiling import compile_blocks
from liptell.nn.device import has_bf16

SHARED_CODE = "nn/*.py", "inference/export.py", "inference/quantise.py"
UNUSED_DAYS = 30
"""After which an exported graph is deleted from the cache."""


def available(precision: Precision, device: torch.device) -> Precision:
    """The nearest that this machine has. Without bf16 a processor's int8 may overflow, too."""
    if not has_bf16(device):
        return "fp32"
    return "bf16" if precision == "int8" and device.type == "cuda" else precision


def accelerate(network: Network, precision: Precision) -> None:
    precision = available(precision, network.device)
    # While an older torch compiles, it disturbs the modules that other threads are running.
    if network.device.type == "cuda" and precision == "bf16" and torch.__version__ >= "2.16":
        compile_blocks(network)
    for method, axis in network.heavy().items():
        owner, name = method.__self__, method.__name__  # type: ignore[attr-defined]
        if network.device.type == "cpu":
            setattr(owner, name, _Compiled(owner, name, axis, precision))
        elif precision == "bf16":
            setattr(owner, name, partial(_autocast, method))


def is_accelerated(network: Network) -> bool:
    """After it has been used: whether all of its heavy parts ran at the precision asked for."""
    return not any(isinstance(part, _Compiled) and part.fell_back for part in network.heavy())


def _autocast(method: Callable[..., Any], *inputs: Tensor) -> Any:
    with torch.autocast(inputs[0].device.type, torch.bfloat16):
        return tree_map(Tensor.float, method(*inputs))


class _Compiled:
    """Stands in for a method. It is exported when it is first called on a machine."""

    def __init__(self, owner: nn.Module, name: str, axis: int | None, precision: Precision) -> None:
        self._owner, self._name, self._axis, self._precision = owner, name, axis, precision
        self._run: Callable[..., Any] | None = None
        self._lock = threading.Lock()
        self.fell_back = False

    def __call__(self, *inputs: Tensor) -> Any:
        with self._lock:
            self._run = self._run or self._prepare([x[:1] for x in inputs])
            return self._run(*inputs)

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return object, ()  # the owner goes to the exporter without it

    def _prepare(self, rows: list[Tensor]) -> Callable[..., Any]:
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "liptell")
        folder, part = cache / self._digest(rows), type(self._owner).__name__
        if not folder.exists():
            cache.mkdir(parents=True, exist_ok=True)
            with FileLock(cache / "lock"):
                if not folder.exists():  # or another process has made it meanwhile
                    console.print(f"Compiling {part} for this processor, once.")
                    _prune(cache)
                    self._export(rows, folder)
        os.utime(folder)
        if (folder / GRAPH).exists():
            return partial(_infer, compile_graph(folder / GRAPH, self._precision), self._axis)
        self.fell_back = True
        console.print(f"OpenVINO gets {part} wrong, so torch runs it, more slowly.")
        return partial(getattr(type(self._owner), self._name), self._owner)

    def _export(self, rows: list[Tensor], folder: Path) -> None:
        pickled = pickle.dumps((self._owner, [x.clone() for x in rows]))
        job = partial(_export, pickled, self._name, self._axis, self._precision, folder)
        try:
            with closing(Worker()) as process:
                process.run(job, torch.get_num_threads())
        except MediaError as error:
            raise LiptellError(f"The model could not be exported to OpenVINO: {error}") from None

    def _digest(self, rows: list[Tensor]) -> str:
        """Of all that the graph depends on: the code, the weights and the inputs' shapes."""
        shapes = [[-1 if i == self._axis else n for i, n in enumerate(x.shape)] for x in rows]
        settings = [
            [value for value in vars(module).values() if isinstance(value, int | float | tuple)]
            for module in self._owner.modules()
        ]
        facts = self._name, shapes, settings, self._precision, version("openvino")
        total = hashlib.sha256(repr(facts).encode())
        code = {Path(inspect.getfile(type(module))) for module in self._owner.modules()}
        shared = (file for files in SHARED_CODE for file in Path(__file__).parents[1].glob(files))
        for file in sorted({*code, *shared}):
            total.update(file.read_bytes())
        for tensor in (*self._owner.parameters(), *self._owner.buffers()):
            total.update(tensor.detach().contiguous().numpy().data)
        return total.hexdigest()[:32]


def _infer(request: Any, axis: int | None, *inputs: Tensor) -> Tensor | tuple[Tensor, ...]:
    # A row at a time keeps a graph's shapes fixed, and its activations in the cache.
    parts = [inputs] if axis == 0 else zip(*(x.split(1) for x in inputs), strict=True)
    results = [request.infer([x.numpy() for x in part]).to_tuple() for part in parts]
    outputs = [torch.cat([*map(torch.from_numpy, each)]) for each in zip(*results, strict=True)]
    return tuple(outputs) if len(outputs) > 1 else outputs[0]


def _export(*arguments: Any) -> None:
    from liptell.inference.export import export

    export(*arguments)


def _prune(cache: Path) -> None:
    for folder in cache.glob("*/"):
        if folder.stat().st_mtime < time.time() - UNUSED_DAYS * 24 * 3600:
            shutil.rmtree(folder)
