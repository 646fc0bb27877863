"""A challenger that judges a share of the uploads after their answers have gone."""

import random

from liptell.core.work import Work
from liptell.inference.verdict import Verdict
from liptell.monitoring.records import Prediction, Shadow
from liptell.serving import metrics
from liptell.serving.models import Following
from liptell.serving.recorder import Recorder
from liptell.serving.scorer import Scorer
from liptell.serving.uploads import Upload

MAX_WAITING = 4
"""A challenger that falls behind skips uploads, so that they do not pile up on the disk."""


class Challenger:
    def __init__(self, model: Following, share: float, lane: Scorer, recorder: Recorder) -> None:
        self.model = model
        self._share, self._lane, self._recorder = share, lane, recorder

    def wants_one(self) -> bool:
        return random.random() < self._share and self._lane.videos < MAX_WAITING

    async def judge(self, upload: Upload, served: Prediction) -> None:
        with metrics.stage_seconds.labels("shadow").time():
            assessment = await self._lane.assess(self.model.detector, upload, Work())
        if isinstance(assessment.answer, Verdict):
            self._recorder.shadow(Shadow.of(upload.id, assessment))
            metrics.shadows.labels(served.label, assessment.answer.label).inc()
