"""A hash of the code that a stage runs.

DVC does not follow imports, and an installed wheel has no source folder to depend on.
"""

import ast
import hashlib
from functools import cache
from importlib.util import resolve_name
from pathlib import Path

from liptell.family.own import PACKAGE, own_folder

PACKAGE_FOLDER = Path(__file__).parents[1]
IGNORED = ("liptell.core.", "liptell.registry.")
"""These report on the work and do not shape it."""


def code_hashes(*modules: str) -> dict[str, str]:
    """The hash of each module, and of those that it imports from liptell or from its family."""
    hashes: dict[str, str] = {}
    waiting = list(modules)
    while waiting:
        module = waiting.pop()
        if module not in hashes and not module.startswith(IGNORED) and _file(module).is_file():
            hashes[module], imports = _read(_file(module), module)
            waiting += imports
    return dict(sorted(hashes.items()))


def _file(module: str) -> Path:
    family, *inner = module.removeprefix(f"{PACKAGE}.").split(".")
    if module.startswith(f"{PACKAGE}.") and (folder := own_folder(family)):
        path = folder.joinpath(*inner)  # unlike ours, its packages may hold code themselves
        return path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
    return PACKAGE_FOLDER.joinpath(*module.split(".")[1:]).with_suffix(".py")


@cache
def _read(file: Path, module: str) -> tuple[str, list[str]]:
    """Its imports, after a hash of its syntax that comments and layout do not move."""
    tree = ast.parse(file.read_bytes(), file)
    package = module if file.name == "__init__.py" else module.rpartition(".")[0]
    imports = [package]
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), package)
            imports += [source, *(f"{source}.{alias.name}" for alias in node.names)]
        elif isinstance(node, ast.Import):
            imports += [alias.name for alias in node.names]
        elif isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = [line for line in node.body if not _is_docstring(line)]
    code = hashlib.sha256(ast.unparse(tree).encode()).hexdigest()[:16]
    return code, [name for name in imports if name.startswith("liptell.")]


def _is_docstring(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
