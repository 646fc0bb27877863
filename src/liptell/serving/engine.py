"""All that the service does, apart from HTTP."""

import asyncio
import logging
from collections.abc import AsyncIterator, Coroutine, Iterator
from contextlib import ExitStack, asynccontextmanager, closing, contextmanager
from dataclasses import dataclass
from typing import Any

import torch

from liptell.core.cores import cores
from liptell.core.work import Work
from liptell.inference.verdict import Failure
from liptell.monitoring.log import LogError, PredictionLog
from liptell.monitoring.records import Prediction
from liptell.nn.batching import Batcher
from liptell.nn.device import best_device
from liptell.serving import metrics
from liptell.serving.jobs import Jobs
from liptell.serving.models import Following
from liptell.serving.recorder import Recorder
from liptell.serving.refusals import RefusedError
from liptell.serving.runner import Runner
from liptell.serving.schemas import Job, LoggedVerdict, ServedModel
from liptell.serving.scorer import Scorer
from liptell.serving.settings import Settings
from liptell.serving.shadow import Challenger
from liptell.serving.uploads import Upload, Uploads

TIDY_SECONDS = 600

logger = logging.getLogger(__name__)


@dataclass
class Places:
    """For those who are being served. The rest are turned away before they have uploaded."""

    taken: int = 0

    @contextmanager
    def take(self, limit: int) -> Iterator[None]:
        if self.taken >= limit:
            raise RefusedError(429, "busy", "The service is full. Try again shortly.")
        self.taken += 1
        try:
            yield
        finally:
            self.taken -= 1


class Engine:
    def __init__(self, settings: Settings, cleanup: ExitStack) -> None:
        """Loads and warms everything."""
        torch.set_num_threads(min(torch.get_num_threads(), cores()))
        batcher = Batcher(metrics.batch_calls.observe)

        def lane(videos: int, timed: bool = False) -> Scorer:
            return cleanup.enter_context(closing(Scorer(batcher, videos, timed)))

        def follow(ref: str) -> Following:
            return cleanup.enter_context(closing(Following(ref, settings.poll_seconds)))

        self._settings = settings
        self.requests, self.submissions = Places(), Places()
        self.uploads = Uploads(settings.max_upload_bytes)
        self.jobs = Jobs()
        self.recorder = Recorder(PredictionLog(), settings.keep_videos, settings.retention_days)
        self._model, self._lane = follow(settings.model), lane(settings.max_requests, timed=True)
        self._lane.warm_up(self._model.detector.card.clip_spec)
        self._runner = Runner(self.jobs, self._model, lane(1), self.recorder)
        self._challenger = (
            Challenger(follow(settings.shadow), settings.shadow_share, lane(1), self.recorder)
            if settings.shadow
            else None
        )
        self._tasks: set[asyncio.Task[None]] = set()
        metrics.model_version.set_function(lambda: self._model.detector.info.version or 0)
        metrics.queue_depth.labels("requests").set_function(lambda: self.requests.taken)
        metrics.queue_depth.labels("jobs").set_function(lambda: len(self.jobs.unfinished()))

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        self._spawn(self._runner.run())
        self._spawn(self._tidy())
        try:
            yield
        finally:
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)
            await self.recorder.close()

    def describe(self) -> ServedModel:
        detector = self._model.detector
        return ServedModel(
            model=detector.info,
            loaded=self._model.since,
            threshold=detector.card.calibration.threshold,
            **dict(detector.card.calibration.settings),
            device=best_device().type,
            problem=self._model.problem,
            shadow=self._challenger.model.detector.info if self._challenger else None,
            keeps_videos=self._settings.keep_videos,
            max_upload_bytes=self._settings.max_upload_bytes,
        )

    async def predict(self, upload: Upload, cleanup: ExitStack) -> LoggedVerdict:
        """Takes over the upload's `cleanup` if there is more to do with it after the answer."""
        limit = self._settings.timeout_seconds
        try:
            async with asyncio.timeout(limit):
                assessment = await self._lane.assess(self._model.detector, upload, Work())
        except TimeoutError:
            message = f"It took over {limit:g} s, and was stopped. Submit long videos to /jobs."
            raise RefusedError(504, "timeout", message, upload.name) from None
        if isinstance(failure := assessment.answer, Failure):
            raise RefusedError(422, failure.error.code, failure.error.message, upload.name)
        self.recorder.prediction(prediction := Prediction.of(upload.id, assessment))
        challenger = self._challenger if self._challenger and self._challenger.wants_one() else None

        async def afterwards(cleanup: ExitStack) -> None:
            with cleanup:
                await self.recorder.video(upload)
                if challenger:
                    await challenger.judge(upload, prediction)

        if challenger or self._settings.keep_videos:
            self._spawn(afterwards(cleanup.pop_all()))
        return LoggedVerdict.of(upload.id, assessment)

    async def submit(self, upload: Upload, cleanup: ExitStack) -> Job:
        with cleanup:  # which unlocks the video for the runner
            job = await asyncio.to_thread(self.jobs.add, upload)
        self._runner.submitted.set()
        return job

    async def _tidy(self) -> None:
        while True:
            try:
                self.uploads.sweep()
                await asyncio.to_thread(self.jobs.prune, self._settings.retention_days)
                await self.recorder.prune()
            except (LogError, OSError) as error:
                logger.warning(error)
            await asyncio.sleep(TIDY_SECONDS)

    def _spawn(self, coroutine: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(coroutine)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
