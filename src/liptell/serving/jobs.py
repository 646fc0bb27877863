"""Jobs as files, so that they outlast the service and replicas can share them.

`ID.json` is a job's state. `ID.video` is there until the job ends, and is locked while it runs.
"""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock
from pydantic import ValidationError

from liptell.core.files import atomic
from liptell.core.layout import state_folder
from liptell.inference.verdict import Problem
from liptell.serving.schemas import Job
from liptell.serving.uploads import Upload

KEEP_DAYS = 7


class Jobs:
    def __init__(self) -> None:
        self._folder = state_folder() / "jobs"
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)

    def add(self, upload: Upload) -> Job:
        job = Job(id=upload.id, path=upload.name)
        with upload.path.open("rb") as file:
            os.fsync(file.fileno())  # the caller is about to be told that it is safe
        with self._turn():
            upload.path.rename(self._video(job.id))
            self._write(job)
        return job

    def get(self, id_: str) -> Job | None:
        try:
            return Job.model_validate_json(self._state(id_).read_bytes())
        except FileNotFoundError:
            return None
        except ValidationError:  # it must not hold up the jobs behind it
            problem = Problem(code="lost", message="the job's record is damaged; submit it again")
            return Job(id=id_, path="", status="failed", error=problem)

    def update(self, job: Job, **changes: object) -> bool:
        """Returns False if the job has been deleted meanwhile."""
        with self._turn():
            if exists := self._state(job.id).exists():
                self._write(job.model_copy(update=changes))
        return exists

    def delete(self, id_: str) -> bool:
        with self._turn():
            exists = self._state(id_).exists()
            self._state(id_).unlink(missing_ok=True)
            self._video(id_).unlink(missing_ok=True)
        return exists

    def unfinished(self) -> list[str]:
        return sorted(path.stem for path in self._folder.glob("*.video"))

    @contextmanager
    def claim(self) -> Iterator[tuple[Job, Upload] | None]:
        """The oldest job that no process is running. Its video goes once it has ended."""
        for id_ in self.unfinished():
            with ExitStack() as held:
                try:
                    file = held.enter_context(self._video(id_).open("r+b"))
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError, FileNotFoundError:
                    continue
                held.callback(self._tidy, id_)
                if job := self._unended(id_):
                    yield job, Upload(id_, job.path, self._video(id_))
                    return
        yield None

    def prune(self, days: float) -> None:
        """Delete the jobs that ended longer ago than this, or than `KEEP_DAYS`."""
        oldest = time.time() - min(days, KEEP_DAYS) * 24 * 3600
        for state in self._folder.glob("*.json"):
            with suppress(FileNotFoundError):
                if state.stat().st_mtime < oldest and not self._video(state.stem).exists():
                    state.unlink()

    def _unended(self, id_: str) -> Job | None:
        with self._turn():
            job = self.get(id_)
        return job if job and job.status in ("queued", "running") else None

    def _tidy(self, id_: str) -> None:
        if not self._unended(id_):
            self._video(id_).unlink(missing_ok=True)

    def _write(self, job: Job) -> None:
        with atomic(self._state(job.id)) as draft:
            draft.write_text(job.model_dump_json(), "utf-8")

    def _turn(self) -> FileLock:
        return FileLock(self._folder / "lock")

    def _state(self, id_: str) -> Path:
        return self._folder / f"{id_}.json"

    def _video(self, id_: str) -> Path:
        return self._folder / f"{id_}.video"
