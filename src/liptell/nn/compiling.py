"""Fusing a large network's kernels with `torch.compile`."""

import shutil
import sysconfig
from pathlib import Path

from torch import nn


def compile_blocks(network: nn.Module) -> None:
    """Each module that is marked `worth_compiling`, when it is first called.

    Like blocks share their code, so this takes seconds where a whole network would take minutes.
    """
    # Triton builds its launchers with these.
    if shutil.which("gcc") and Path(sysconfig.get_path("include"), "Python.h").exists():
        for module in network.modules():
            if getattr(module, "worth_compiling", False):
                module.compile()
