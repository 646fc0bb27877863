"""A hash of the code that a stage runs.

DVC does not follow imports, and an installed wheel has no source folder to depend on.
"""

import ast
import hashlib
from functools import cache
from pathlib import Path

PACKAGE_FOLDER = Path(__file__).parents[1]
IGNORED = ("liptell.core.", "liptell.registry.")
"""These report on the work and do not shape it."""


def code_hashes(*modules: str) -> dict[str, str]:
    """The hash of each module, and of all those in liptell that it imports."""
    hashes: dict[str, str] = {}
    waiting = list(modules)
    while waiting:
        module = waiting.pop()
        if module not in hashes and not module.startswith(IGNORED) and _file(module).is_file():
            hashes[module], imports = _read(module)
            waiting += imports
    return dict(sorted(hashes.items()))


def _file(module: str) -> Path:
    return PACKAGE_FOLDER.joinpath(*module.split(".")[1:]).with_suffix(".py")


@cache
def _read(module: str) -> tuple[str, list[str]]:
    """Its imports, after a hash of its syntax that comments and layout do not move."""
    tree = ast.parse(_file(module).read_bytes())
    imports = []
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and node.module:
            imports += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
        elif isinstance(node, ast.Import):
            imports += [alias.name for alias in node.names]
        elif isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = [line for line in node.body if not _is_docstring(line)]
    code = hashlib.sha256(ast.unparse(tree).encode()).hexdigest()[:16]
    return code, [name for name in imports if name.startswith("liptell.")]


def _is_docstring(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
