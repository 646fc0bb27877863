"""The optional parts of an installation, and the line that adds one."""

import re
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import distribution

from liptell.core.errors import LiptellError

EXTRAS = ("serve", "pipeline", "cluster")
"""`pipeline` includes `serve`, so the first that has a package is the least to ask for."""
BROUGHT_BY = {"botocore": "s3fs", "dask": "distributed", "sklearn": "scikit-learn"}
"""Modules that are not named after a package in pyproject.toml."""


def packages(extra: str) -> set[str]:
    lines = distribution("liptell").requires or ()
    return {found[1] for line in lines if (found := re.match(f"([\\w-]+).*== .{extra}.", line))}


def install_line(*extras: str) -> str:
    """It names this environment, which has liptell. Any other would look for it on PyPI."""
    if (distribution("liptell").read_text("INSTALLER") or "").strip() == "uv":  # so there is no pip
        installer = ["uv", "pip", "install", "--python", sys.executable]
    else:
        installer = [sys.executable, "-m", "pip", "install"]
    return shlex.join([*installer, f"liptell[{','.join(extras)}]"])


@contextmanager
def missing_extra_explained() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        module = (error.name or "").partition(".")[0]
        for extra in EXTRAS:
            if BROUGHT_BY.get(module, module.replace("_", "-")) in packages(extra):
                raise LiptellError(
                    f"For this, liptell needs its `{extra}` extra. Install that with:\n"
                    f"  {install_line(extra)}"
                ) from error
        raise
