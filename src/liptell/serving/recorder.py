"""The prediction log, written behind the answers."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

from liptell.monitoring.log import LogError, PredictionLog
from liptell.monitoring.records import Deletion, Feedback, Prediction, Shadow, time_of
from liptell.serving import metrics
from liptell.serving.schemas import Truth
from liptell.serving.uploads import Upload

MAX_WAITING = 20_000
PAUSES = (0, 1, 2, 5, 10, 30, *[60] * 15)
"""Before each try at a write, so that an outage of a quarter of an hour loses nothing."""
VIDEO_PAUSES = PAUSES[:3]
"""Videos that waited for as long would fill the disk."""
PATIENCE_SECONDS = 20

logger = logging.getLogger(__name__)


class Recorder:
    """What is done under one id is done in order, so feedback may follow its verdict at once."""

    def __init__(self, log: PredictionLog, keep_videos: bool, retention_days: float) -> None:
        self._log, self._keep_videos, self._retention_days = log, keep_videos, retention_days
        self._latest: dict[str, asyncio.Task[Any]] = {}
        self._threads = ThreadPoolExecutor(8, "log")
        metrics.queue_depth.labels("log").set_function(lambda: len(self._latest))

    def prediction(self, entry: Prediction) -> None:
        metrics.verdicts.labels(entry.label, entry.reason or "", entry.model.version or 0).inc()
        self._write(entry.id, partial(self._log.add, entry), PAUSES)

    def shadow(self, entry: Shadow) -> None:
        self._write(entry.id, partial(self._attach, entry), PAUSES)

    async def video(self, upload: Upload) -> None:
        """If videos are kept. When this returns, the upload is no longer needed."""
        if self._keep_videos:
            keep = partial(self._log.add_video, upload.id, upload.path)
            await self._write(upload.id, keep, VIDEO_PAUSES)

    async def feedback(self, truth: Truth) -> bool:
        """Returns whether there is such a prediction."""
        entry = Feedback(id=truth.id, at=datetime.now(UTC), label=truth.label)
        return await self._ask(entry.id, partial(self._attach, entry))

    async def delete(self, id_: str) -> bool:
        """Returns whether anything was, or may have been, kept under the id."""
        if expired := time_of(id_) < datetime.now(UTC) - timedelta(self._retention_days):
            # The log no longer knows whether retraining took its video in.
            await self._ask(id_, partial(self._log.add, Deletion(id=id_)))
        return await self._ask(id_, partial(self._log.delete, id_)) or expired

    async def prune(self) -> None:
        await self._do(partial(self._log.prune, self._retention_days))

    async def close(self) -> None:
        if self._latest:
            await asyncio.wait(self._latest.values(), timeout=PATIENCE_SECONDS)
        if self._latest:
            logger.error("%d predictions were never logged.", len(self._latest))

    def _attach(self, entry: Feedback | Shadow) -> bool:
        if known := self._log.get(Prediction, entry.id) is not None:
            self._log.add(entry)
        return known

    def _write(
        self, id_: str, action: Callable[[], object], pauses: tuple[int, ...]
    ) -> Awaitable[None]:
        async def persist() -> None:
            for pause in pauses if len(self._latest) <= MAX_WAITING else ():
                await asyncio.sleep(pause)
                try:
                    await self._do(action)
                    return
                except LogError as error:
                    logger.warning(error)
            metrics.log_dropped.inc()

        return self._in_turn(id_, persist)

    async def _ask[T](self, id_: str, action: Callable[[], T]) -> T:
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                return await self._in_turn(id_, partial(self._do, action))
        except TimeoutError:
            raise LogError(f"The prediction log at {self._log.address} does not answer.") from None

    def _in_turn[T](self, id_: str, step: Callable[[], Awaitable[T]]) -> Awaitable[T]:
        """Starts at once, and goes on whether or not anyone waits for it."""
        earlier = self._latest.get(id_)

        async def run() -> T:
            try:
                if earlier:
                    await asyncio.wait([earlier])
                return await step()
            finally:
                if self._latest[id_] is asyncio.current_task():
                    del self._latest[id_]

        self._latest[id_] = asyncio.create_task(run())
        return asyncio.shield(self._latest[id_])

    async def _do[T](self, action: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._threads, action)
