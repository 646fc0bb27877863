"""Keeping the workspace in step with DVC's remote, if it has one."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from botocore.exceptions import BotoCoreError
from dvc.exceptions import DvcException

from liptell.core.errors import LiptellError, TransientError
from liptell.core.files import md5
from liptell.registry.versions import Registry, Version
from liptell.workspace import changes
from liptell.workspace.intake import interrupted
from liptell.workspace.pipeline import PLAN, Log, dvc, open_repo, reproduce
from liptell.workspace.unpack import unpack

RECIPES = "liptell"
"""The remote's folder of recipes, each named `VERSION-RUN.zip`."""


def has_remote(root: Path) -> bool:
    with open_repo(root) as repo:
        return bool(repo.config["core"].get("remote"))


def pull(root: Path, unattended: bool, log: Log = None) -> None:
    """Fetch what is missing or outdated. What a person has edited is never replaced.

    If that person is running the flow, their edit to a data set becomes its new version.
    """
    if unattended:
        changes.require_finished(changes.unfinished(root))
    behind, edited = _survey(root)
    if unattended:
        changes.require_finished([name.removesuffix(".dvc") for name in edited])
    for name in edited:
        reproduce(root, name, log)
    if behind:
        if has_remote(root):
            _fetch(root, behind)
        failure = "DVC could not check out the data."
        # Outputs that were never pushed are made again; missing data fails at its own stage.
        dvc(root, "checkout", "--force", "--allow-missing", *behind, failure=failure, log=log)
    with open_repo(root) as repo:
        data = {s.addressing: s.outs[0].hash_info.value for s in _data_sets(repo)}
    changes.remember(
        root, data=data, **({} if unattended else {"files": changes.uncommitted(root)})
    )


def _fetch(root: Path, stages: list[str]) -> None:
    """`dvc pull` would keep a damaged object, and trust it ever after. It has no flag to verify."""
    with open_repo(root) as repo:
        for remote in repo.config["remote"].values():
            remote["verify"] = True
        try:
            repo.fetch(stages)
        except (BotoCoreError, DvcException, OSError) as error:
            raise TransientError(f"DVC could not fetch the data: {error}") from None


def _data_sets(repo: Any) -> list[Any]:
    return [stage for stage in repo.index.stages if stage.is_data_source]


def _survey(root: Path) -> tuple[list[str], list[str]]:
    """The stages whose outputs are behind their record, and the data sets that were edited."""
    behind: list[str] = []
    edited: list[str] = []
    seen = changes.last_seen(root).data
    ours = changes.INTAKE_FILES if interrupted(root) else ()
    # A lock that a run here has written since needs nothing from elsewhere.
    shared_lock = changes.LOCK not in changes.uncommitted(root)
    with open_repo(root) as repo:
        for stage in _data_sets(repo):
            name, out = stage.addressing, stage.outs[0]
            if name not in ours and out.workspace_status():
                untouched = not out.exists or out.get_hash().value == seen.get(name)
                (behind if untouched else edited).append(name)
        for stage in repo.index.stages if shared_lock else ():
            made = stage.cmd and stage.addressing != PLAN
            if made and any(out.hash_info and out.workspace_status() for out in stage.outs):
                behind.append(stage.addressing)
    return behind, edited


def push(root: Path, log: Log = None) -> list[str]:
    """Push each version that the remote lacks, and say what became of it.

    A recipe goes last, so one that is there has all of its data and outputs there too.
    """
    if not has_remote(root):
        return []
    notes = []
    for version in unpushed(root):
        with Registry().recipe(version) as recipe, TemporaryDirectory() as scratch:
            # Or DVC would leave an index of every file in /var/tmp, for each push.
            unpack(recipe, Path(scratch), root, site_cache_dir=f"{scratch}/.dvc/tmp/site")
            failure = f"Version {version.version} could not be pushed. The next run tries again."
            dvc(Path(scratch), "push", failure=failure, log=log)
            with _recipes(Path(scratch)) as (store, folder), open_repo(Path(scratch)) as repo:
                # DVC only warns of what this cache lacks, as with another workspace's version.
                if "missing" in repo.status(cloud=True).values():
                    notes.append(f"Version {version.version} has files that are not here to push.")
                    continue
                _mend(repo)
                place = f"{folder}/{_name(version)}"
                store.put_file(str(recipe), f"{place}.partial")  # a server may keep half of it
                store.move(f"{place}.partial", f"{place}.zip")
                notes.append(f"Pushed version {version.version}.")
    return notes


def _mend(repo: Any) -> None:
    """Upload again what is in S3 at the wrong size.

    A server may keep an upload that was cut short, and DVC takes any object that exists as pushed.
    """
    remote, cache = repo.cloud.get_remote().odb, repo.cache.local
    if remote.fs.protocol != "s3":
        return
    remote.fs.fs.invalidate_cache()
    for place, entry in remote.fs.fs.find(remote.path, detail=True).items():
        ours = Path(cache.path, *place.split("/")[-2:])
        differs = ours.is_file() and ours.stat().st_size != entry["size"]
        if differs and md5(ours) == ours.parent.name + ours.stem:  # so ours is the whole one
            remote.fs.put_file(str(ours), place)


def unpushed(root: Path) -> list[Version]:
    """The newest first."""
    there = recipes(root)
    return [version for version in reversed(Registry().versions()) if _name(version) not in there]


def _name(version: Version) -> str:
    return f"{version.version}-{version.run_id}"


def recipes(root: Path) -> list[str]:
    with _recipes(root) as (store, folder):
        places = store.ls(folder, detail=False) if store.exists(folder) else []
    return sorted(Path(place).stem for place in places if place.endswith(".zip"))


def fetch_recipe(root: Path, ref: str, to: Path) -> None:
    """By a version's number or, if several registries share the remote, by its whole name."""
    there = recipes(root)
    found = [name for name in there if ref in (name, name.partition("-")[0])]
    if len(found) != 1:
        raise LiptellError(
            f"There is no registry here, and '{ref}' is not one version in the DVC remote. "
            f"That has: {', '.join(found or there) or 'none'}."
        )
    with _recipes(root) as (store, folder):
        store.get_file(f"{folder}/{found[0]}.zip", str(to))


@contextmanager
def _recipes(root: Path) -> Iterator[tuple[Any, str]]:
    """Through DVC's own connection, so with its endpoint and its credentials."""
    with open_repo(root) as repo:
        remote = repo.cloud.get_remote()
    try:
        remote.fs.fs.invalidate_cache()
        yield remote.fs, f"{remote.path.rstrip('/')}/{RECIPES}"
    except (BotoCoreError, OSError) as error:
        raise TransientError(f"The DVC remote '{remote.name}' failed: {error}") from None
