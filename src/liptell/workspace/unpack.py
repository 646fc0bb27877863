"""From a recipe to a workspace."""

import subprocess
from pathlib import Path
from zipfile import ZipFile

from dvc.config import Config

from liptell.registry.recipe import SETTINGS
from liptell.workspace.pipeline import open_repo


def unpack(recipe: Path, folder: Path, root: Path, **core: str) -> None:
    """Make `folder` a workspace that shares the DVC cache and the remotes of the one at `root`.

    `core` adds to that section of its DVC settings.
    """
    with ZipFile(recipe) as files:
        files.extractall(folder)
    (folder / SETTINGS).touch()
    (folder / f"{SETTINGS}.local").touch(0o600)  # a remote's settings may hold its keys
    subprocess.run(["git", "init", "--quiet"], cwd=folder, check=True)
    with open_repo(root) as repo, Config(str(folder / ".dvc")).edit("local") as settings:
        settings.update({name: repo.config[name] for name in ("core", "remote", "cache")})
        settings["core"].update(core)
        settings["cache"]["dir"] = repo.cache.local_cache_dir
        for remote in settings["remote"].values():
            remote["verify"] = True  # or a damaged object would be checked out as it is
    subprocess.run(["git", "add", "."], cwd=folder, check=True)
