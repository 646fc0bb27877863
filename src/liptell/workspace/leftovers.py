"""What DVC leaves behind when it is killed or finds the disk full, and does not clear itself."""

import json
from pathlib import Path

import psutil

from liptell.workspace.pipeline import open_repo


def clear_stale_lock(root: Path) -> None:
    """DVC forgets that a path is busy only if no process has its holder's number.

    After a restart of the machine or the container, another often has.
    """
    record = root / ".dvc" / "tmp" / "rwlock"
    if record.exists() and _is_stale(record):
        with open_repo(root):  # meanwhile no DVC rewrites it
            if _is_stale(record):
                record.unlink()


def remove_cache_drafts(root: Path) -> None:
    """Copies that were cut short. A cache elsewhere may be shared, so is left alone."""
    if drafts := list(root.glob(".dvc/cache/files/md5/*/.*.tmp")):
        with open_repo(root):  # so any that was still being written is finished
            for draft in drafts:
                draft.unlink(missing_ok=True)


def _is_stale(record: Path) -> bool:
    try:
        busy, written = json.loads(record.read_bytes()), record.stat().st_mtime
    except ValueError:
        return True
    readers = [each for several in busy.get("read", {}).values() for each in several]
    holders = {each["pid"] for each in (*readers, *busy.get("write", {}).values())}
    return bool(holders) and not any(_was_running(pid, written) for pid in holders)


def _was_running(pid: int, then: float) -> bool:
    """Whether the process lives, and is old enough to have written something `then`."""
    try:
        process = psutil.Process(pid)
        return bool(process.status() != psutil.STATUS_ZOMBIE and process.create_time() < then + 1)
    except psutil.NoSuchProcess:
        return False
