"""A workspace's own families, which are folders in its `detectors/`.

Such code changes from week to week, and a model gives its answers only with the code that trained
it. So a model names that code by its digest, and the workspace keeps a copy under that name.
"""

import hashlib
import re
import shutil
from pathlib import Path

from liptell.core.errors import LiptellError
from liptell.core.files import atomic, digest
from liptell.core.layout import STATE, find_workspace

PACKAGE = "liptell.detectors"
BUILT_IN = Path(__file__).parents[1] / "detectors"
OWN = Path("detectors")
KEPT = STATE / OWN
NEEDED = ("config.py", "model.py", "finetuning.py")
REQUIREMENTS = "requirements.txt"
"""Optional: what a Bento must install for the family."""


def code_folders() -> list[Path]:
    """Where families are, beside the built-in ones. A model folder is data, whatever it holds."""
    root = find_workspace()
    return [root / OWN, root / KEPT] if root and not (root / "model.json").exists() else []


def own_folder(family: str) -> Path | None:
    folders = (home / family for home in code_folders()[:1] if family.isidentifier())
    return next(filter(Path.is_dir, folders), None)


def code_digest(family: str) -> str | None:
    """Of its files as they are now. None for a built-in family."""
    if not (folder := own_folder(family)):
        return None
    listing = [(name.as_posix(), digest(folder / name)) for name in _files(folder)]
    return hashlib.sha256(repr(listing).encode()).hexdigest()[:16]


def kept_name(family: str, code: str | None) -> str:
    """The name under which a family's code with this digest is imported."""
    return f"{family}_{code}" if code else family


def keep(family: str) -> str | None:
    """Copy a family's code as it is now, if it is the workspace's own. Returns its digest."""
    if folder := own_folder(family):
        copy = code_folders()[1] / kept_name(family, code := code_digest(family))
        if not copy.exists():
            with atomic(copy) as draft:
                for name in _files(folder):
                    (draft / name).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(folder / name, draft / name)
        return code
    return None


def _files(folder: Path) -> list[Path]:
    """Relative to the folder, once it is known that they can stand alone."""
    shown = OWN / folder.name
    if (BUILT_IN / folder.name).is_dir():
        raise LiptellError(f"{shown} has the name of a built-in family. Rename it.")
    if missing := [name for name in NEEDED if not (folder / name).is_file()]:
        raise LiptellError(f"{shown} lacks {' and '.join(missing)}.")
    files = sorted(filter(Path.is_file, [*folder.rglob("*.py"), folder / REQUIREMENTS]))
    for file in files:
        if re.search(rf"{PACKAGE}\.{folder.name}\b".encode(), file.read_bytes()):
            raise LiptellError(
                f"{shown / file.relative_to(folder)} imports its family by name, so a model would "
                "run later code than it was trained with. Write `from .config import Config`."
            )
    return [file.relative_to(folder) for file in files]
