"""Fusing a large network's kernels with `torch.compile`."""

import shutil

from torch import nn


def compile_blocks(network: nn.Module) -> None:
    """Each module that is marked `worth_compiling`, when it is first called.

    Like blocks share their code, so this takes seconds where a whole network would take minutes.
    """
    if shutil.which("gcc"):  # Triton builds its launchers with it
        for module in network.modules():
            if getattr(module, "worth_compiling", False):
                module.compile()
