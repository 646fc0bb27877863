"""A version's recipe: all that makes it but the data and the outputs, which DVC keeps.

It is a zip file of a workspace. It needs no commit, so it outlasts a rebase, and it has what
was never committed: an unattended run's dvc.lock, or a person's last edit.
"""

import subprocess
from importlib.metadata import distributions
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import liptell
from liptell.core.errors import LiptellError
from liptell.core.layout import DATA, PARAMS, RESTORED_CODE, STATE
from liptell.family.own import OWN, REQUIREMENTS

RECIPE = "recipe.zip"
LIBRARIES = STATE / "requirements.txt"
FILES = (
    *("dvc.yaml", "dvc.lock", str(PARAMS), f"{DATA}/*.dvc", f"{DATA}/.gitignore"),
    *(f"{OWN}/*.py", f"{OWN}/*/{REQUIREMENTS}"),
)
"""Those that count even if git does not track them. Any other such file may hold a secret."""
SETTINGS = ".dvc/config"
PRIVATE = {SETTINGS, f"{SETTINGS}.local", ".env"}
"""Left out even if git tracks them, since people put keys in them."""


def git_paths(root: Path, command: str, *arguments: str) -> list[str]:
    done = subprocess.run(
        ["git", "--no-optional-locks", command, "-z", *arguments],
        cwd=root,
        capture_output=True,
        text=True,
        errors="surrogateescape",
        check=False,
    )
    if done.returncode:
        raise LiptellError(f"git cannot read {root}: {done.stderr.strip()}")
    return done.stdout.split("\0")[:-1]


def untracked(root: Path) -> list[str]:
    """The pipeline's files that git does not know."""
    return git_paths(root, "ls-files", "--others", "--exclude-standard", "--", *FILES)


def libraries() -> set[str]:
    return {f"{each.name}=={each.version}" for each in distributions() if each.name != "liptell"}


def write_recipe(root: Path, file: Path) -> None:
    package = Path(liptell.__file__).parent
    with ZipFile(file, "w", ZIP_DEFLATED, strict_timestamps=False) as recipe:
        for name in sorted({*git_paths(root, "ls-files"), *untracked(root)} - PRIVATE):
            if (root / name).is_file():
                recipe.write(root / name, name)
        for path in sorted(package.rglob("*")):
            if path.is_file() and "__pycache__" not in path.parts:
                recipe.write(path, RESTORED_CODE / path.relative_to(package.parent))
        recipe.writestr(str(LIBRARIES), "".join(f"{line}\n" for line in sorted(libraries())))
