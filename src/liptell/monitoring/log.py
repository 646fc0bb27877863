"""The prediction log, in a folder or in S3: `KIND/HOUR/ID`, an object for each entry.

So replicas share a log without a lock, writing an entry again changes nothing, and deleting one
rewrites no other.
"""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import fsspec
from botocore.exceptions import BotoCoreError

from liptell.core.errors import LiptellError, TransientError
from liptell.core.files import atomic
from liptell.core.layout import state_folder
from liptell.core.schema import explained
from liptell.monitoring.records import (
    ID_PATTERN,
    Deletion,
    Entry,
    Feedback,
    Prediction,
    Shadow,
    time_of,
)

ADDRESS = "LIPTELL_LOG"
"""The environment variable that says where the log is."""
HOUR = "%Y-%m-%dT%H"
VIDEOS, CHECKS = "videos", "checks"
KINDS = (VIDEOS, CHECKS, Feedback.kind, Shadow.kind, Prediction.kind)
"""Those that are deleted and expire. A `Deletion` stays."""


class PredictionLog:
    def __init__(self, address: str | None = None) -> None:
        address = address or os.environ.get(ADDRESS) or str(state_folder() / "log")
        self._in_s3 = address.startswith("s3://")
        if "://" in address and not self._in_s3:
            raise LiptellError(
                f"The prediction log goes in a folder or at s3://, not at {address}."
            )
        self.address = address.rstrip("/") if self._in_s3 else str(Path(address).absolute())
        self._store = fsspec.filesystem("s3" if self._in_s3 else "file", use_listings_cache=False)

    def add(self, entry: Entry) -> None:
        with self._writing(entry.kind, entry.id) as place:
            self._store.pipe_file(place, entry.model_dump_json().encode())

    def add_video(self, id_: str, video: Path) -> None:
        with self._writing(VIDEOS, id_) as place:
            self._store.put_file(str(video), place)

    def get[E: Entry](self, kind: type[E], id_: str) -> E | None:
        return next(iter(self.get_all(kind, [id_])), None)

    def get_all[E: Entry](self, kind: type[E], ids: list[str]) -> list[E]:
        """The entries that these ids have, in their order."""
        places = [self._place(kind.kind, id_) for id_ in ids]
        with self._reaching():
            found = self._store.cat_ranges(places, None, None, on_error="return")
            entries = []
            for place, content in zip(places, found, strict=True):
                if isinstance(content, bytes):
                    with explained(place):
                        entries.append(kind.model_validate_json(content))
                elif not isinstance(content, FileNotFoundError):
                    raise content
        return entries

    def get_video(self, id_: str, to: Path) -> bool:
        """Copy out the video, and return whether it had been kept."""
        if kept := self.has_video(id_):
            with self._reaching():
                self._store.get_file(self._place(VIDEOS, id_), str(to))
        return kept

    def has_video(self, id_: str) -> bool:
        with self._reaching():
            return bool(self._store.exists(self._place(VIDEOS, id_)))

    def read[E: Entry](
        self, kind: type[E], since: datetime | None = None, last: int | None = None
    ) -> list[E]:
        """Entries, oldest first. `since` is about the prediction's time, for feedback too."""
        ids: list[str] = []
        for hour in reversed(self._list(kind.kind)):
            if (since and hour < f"{since.astimezone(UTC):{HOUR}}") or (last and len(ids) >= last):
                break
            ids[:0] = [i for i in self._list(kind.kind, hour) if not since or time_of(i) >= since]
        return self.get_all(kind, ids[-last:] if last else ids)

    def delete(self, id_: str) -> bool:
        """Delete all that is kept under an id, and return whether there was anything."""
        with self._reaching():
            kinds = [kind for kind in KINDS if self._store.exists(self._place(kind, id_))]
            if VIDEOS in kinds and Feedback.kind in kinds:
                self.add(Deletion(id=id_))
            for kind in kinds:
                self._store.rm_file(self._place(kind, id_))
        return bool(kinds)

    def prune(self, days: float) -> None:
        """Delete each hour that is wholly older than this."""
        oldest = f"{datetime.now(UTC) - timedelta(days):{HOUR}}"
        for kind in KINDS:
            for hour in self._list(kind):
                if hour < oldest:
                    with self._reaching(), suppress(FileNotFoundError):  # another replica's work
                        self._store.rm(folder := f"{self.address}/{kind}/{hour}", recursive=True)
                        # s3fs does not read which of a batch of deletions were refused.
                        for place in self._store.find(folder):
                            self._store.rm_file(place)

    def _place(self, kind: str, id_: str) -> str:
        if not re.fullmatch(ID_PATTERN, id_):
            raise LiptellError(f"{id_!r} is not a prediction's id: 32 hexadecimal digits.")
        suffix = "" if kind == VIDEOS else ".json"
        return f"{self.address}/{kind}/{time_of(id_):{HOUR}}/{id_}{suffix}"

    def _list(self, *folders: str) -> list[str]:
        """The hours of a kind, or the ids of an hour. Whatever else is there is not ours."""
        with self._reaching():
            try:
                places = self._store.ls("/".join([self.address, *folders]), detail=False)
            except FileNotFoundError as error:
                if "NoSuchBucket" in str(error.__cause__):
                    raise
                return []
        names = (place.rpartition("/")[2].removesuffix(".json") for place in places)
        return sorted(n for n in names if re.match(rf"{ID_PATTERN}|^[\d-]{{10}}T\d\d$", n))

    @contextmanager
    def _writing(self, kind: str, id_: str) -> Iterator[str]:
        with self._reaching():
            if self._in_s3:  # where an object appears whole or not at all
                yield self._place(kind, id_)
            else:
                Path(self.address).mkdir(mode=0o700, parents=True, exist_ok=True)
                with atomic(Path(self._place(kind, id_))) as draft:
                    yield str(draft)

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except (BotoCoreError, OSError) as error:
            raise LogError(f"The prediction log at {self.address} failed: {error}") from None


class LogError(TransientError):
    """The log's disk or bucket cannot be used just now."""
