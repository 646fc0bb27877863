"""Runs jobs, one at a time, in a lane that short requests never wait for."""

import asyncio
import logging
from contextlib import suppress

from liptell.core.work import Stopped, Work
from liptell.inference.verdict import Failure, Problem
from liptell.monitoring.records import Prediction
from liptell.serving import metrics
from liptell.serving.jobs import Jobs
from liptell.serving.models import Following
from liptell.serving.recorder import Recorder
from liptell.serving.schemas import Job, LoggedVerdict
from liptell.serving.scorer import Scorer
from liptell.serving.uploads import Upload

MAX_ATTEMPTS = 3
"""A job that keeps taking the service down must not do so for ever."""
POLL_SECONDS = 2

logger = logging.getLogger(__name__)


class Runner:
    def __init__(self, jobs: Jobs, model: Following, lane: Scorer, recorder: Recorder) -> None:
        self.submitted = asyncio.Event()
        self._jobs, self._model, self._lane, self._recorder = jobs, model, lane, recorder

    async def run(self) -> None:
        while True:
            self.submitted.clear()
            try:
                with self._jobs.claim() as claimed:
                    if claimed:
                        with metrics.stage_seconds.labels("job").time():
                            await self._attempt(*claimed)
                        continue
            except Exception:  # such as a full disk
                logger.exception("A job failed, and will be tried again.")
            with suppress(TimeoutError):  # other replicas take jobs in too
                await asyncio.wait_for(self.submitted.wait(), POLL_SECONDS)

    async def _attempt(self, found: Job, upload: Upload) -> None:
        if found.attempts >= MAX_ATTEMPTS:
            message = f"it was cut short {MAX_ATTEMPTS} times; the service's log says why"
            self._jobs.update(
                found, status="failed", error=Problem(code="crashed", message=message)
            )
            return
        job = found.model_copy(update={"status": "running", "attempts": found.attempts + 1})
        self._jobs.update(job, progress=0)

        def watch(progress: float) -> None:
            if not self._jobs.update(job, progress=progress):
                raise Stopped

        try:
            assessment = await self._lane.assess(self._model.detector, upload, Work(watch))
        except Stopped:
            return
        except asyncio.CancelledError:  # an orderly shutdown does not count against the job
            self._jobs.update(found, status="queued", progress=0)
            raise
        if isinstance(assessment.answer, Failure):
            self._jobs.update(job, status="failed", error=assessment.answer.error)
            return
        verdict = LoggedVerdict.of(job.id, assessment)
        if self._jobs.update(job, status="done", progress=1, verdict=verdict):
            self._recorder.prediction(Prediction.of(job.id, assessment))
            await self._recorder.video(upload)
