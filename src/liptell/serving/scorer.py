"""From uploads to assessments: decoders in other processes, and one thread for the networks."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from liptell.clips.clip import Clip
from liptell.clips.spec import SAMPLE_RATE, ClipSpec
from liptell.core.cores import cores
from liptell.core.errors import LiptellError, MediaError
from liptell.core.work import Work
from liptell.inference.detector import Assessment, Detector
from liptell.media.encode import FPS, write_mp4
from liptell.media.pool import ReaderPool
from liptell.nn.batching import Batcher
from liptell.serving import metrics
from liptell.serving.uploads import Upload

DECODING_SHARE = 0.4
"""Of a job's progress."""


class Scorer:
    """One lane of work. Lanes have their own decoders, and take turns at the model by the batch."""

    _in_all_lanes = 0

    def __init__(self, batcher: Batcher, videos: int, timed: bool) -> None:
        """For so many `videos` at once."""
        self._batcher, self._timed = batcher, timed
        self._pool = ReaderPool(videos)
        self._decoders = asyncio.Semaphore(self._pool.size)
        self._threads = ThreadPoolExecutor(videos, "scorer")
        self.videos = 0

    def warm_up(self, spec: ClipSpec) -> None:
        with TemporaryDirectory() as folder:
            video = Path(folder, "grey.mp4")
            write_mp4(video, [np.full((96, 96, 3), 128, np.uint8)] * FPS, np.zeros(SAMPLE_RATE))
            for outcome in self._pool.read_all([video] * self._pool.size, spec):
                if isinstance(outcome, MediaError):
                    raise LiptellError(f"The decoder does not work here: {outcome}")

    async def assess(self, detector: Detector, upload: Upload, work: Work) -> Assessment:
        """If this is cancelled, the work has stopped by the time that it returns."""
        self.videos += 1
        Scorer._in_all_lanes += 1
        try:
            with self._timing("queue"):
                await self._decoders.acquire()
            try:
                with self._timing("decode"):
                    work.part = 0, DECODING_SHARE
                    spec = detector.card.clip_spec
                    outcome = await self._in_thread(work, partial(self._read, upload.path, spec))
            finally:
                self._pool.replace_dead()
                self._decoders.release()
            with self._timing("model"):
                work.part = DECODING_SHARE, 1 - DECODING_SHARE
                judge = partial(self._judge, detector, outcome, upload.name)
                return await self._in_thread(work, judge)
        finally:
            self.videos -= 1
            Scorer._in_all_lanes -= 1

    def close(self) -> None:
        self._pool.close()

    def _read(self, path: Path, spec: ClipSpec) -> Clip | MediaError:
        return self._pool.read(path, spec, max(cores() // self._in_all_lanes, 1))

    def _judge(self, detector: Detector, outcome: Clip | MediaError, name: str) -> Assessment:
        with self._batcher.sharing():
            return detector.assess(outcome, name)

    async def _in_thread[T](self, work: Work, function: Callable[[], T]) -> T:
        running = asyncio.get_running_loop().run_in_executor(self._threads, work.run, function)
        try:
            return await asyncio.shield(running)
        except asyncio.CancelledError:
            work.stop()
            await asyncio.gather(running, return_exceptions=True)
            raise

    def _timing(self, stage: str) -> AbstractContextManager[object]:
        return metrics.stage_seconds.labels(stage).time() if self._timed else nullcontext()
