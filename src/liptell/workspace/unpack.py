"""From a recipe to a workspace."""

import subprocess
from pathlib import Path
from zipfile import ZipFile

from dvc.config import Config

from liptell.registry.recipe import SETTINGS
from liptell.workspace.pipeline import open_repo


def unpack(recipe: Path, folder: Path, root: Path) -> None:
    """Make `folder` a workspace that shares the DVC cache and the remotes of the one at `root`."""
    with ZipFile(recipe) as files:
        files.extractall(folder)
    (folder / SETTINGS).touch()
    subprocess.run(["git", "init", "--quiet"], cwd=folder, check=True)
    with open_repo(root) as repo, Config(str(folder / ".dvc")).edit("local") as settings:
        settings.update({name: repo.config[name] for name in ("core", "remote", "cache")})
        settings["cache"]["dir"] = repo.cache.local_cache_dir
        for remote in settings["remote"].values():
            remote["verify"] = True  # or a damaged object would be checked out as it is
    (folder / ".dvc" / "config.local").chmod(0o600)  # a remote's settings may hold its keys
    subprocess.run(["git", "add", "."], cwd=folder, check=True)
