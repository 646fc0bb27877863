"""The one way from a file to a `Clip`, for preprocessing and for serving alike."""

from collections import deque
from itertools import groupby
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from liptell.clips.clip import (
    MIN_COVERAGE,
    MIN_DURATION,
    Clip,
    Findings,
    Frames,
    Reason,
    Span,
    compress,
    overlap,
    seconds,
    ticks,
)
from liptell.clips.spec import ClipSpec, View
from liptell.media.decode import Recording, open_recording
from liptell.media.faces import face_finder
from liptell.media.facts import file_facts
from liptell.media.picture import Picture, crop
from liptell.media.speech import sound_spans, speech_spans
from liptell.media.track import KEYS_PER_SECOND, REACH, Tracker
from liptell.nn.device import best_device

MAX_HELD_SECONDS = 1.0
"""A picture that stays on screen for longer is a stalled video, not a face to examine."""
CLOCK_SLACK = 0.005
"""Containers round timestamps; a frame stamped this much late still counts as on time."""


@torch.inference_mode()
def read_clip(path: Path, spec: ClipSpec) -> Clip:
    """Decode `path` once for all the views in `spec`. Raises `MediaError` if it is unreadable."""
    device = best_device()
    tracker = Tracker(face_finder(device))
    cutters = [_Cutter(view, spec.jpeg_quality, tracker, device) for view in spec.views]
    with open_recording(path, torch.get_num_threads()) as recording:
        for (start, end), picture in recording.pictures():
            shown = start - CLOCK_SLACK, end - CLOCK_SLACK
            for _ in ticks(shown, KEYS_PER_SECOND):
                tracker.observe(None if end - start > MAX_HELD_SECONDS else picture)
            for cutter in cutters:
                cutter.offer(picture, shown)
                cutter.cut(before=len(tracker) - REACH - 1)
        for cutter in cutters:
            cutter.cut(before=len(tracker))
        audio = recording.audio()
        findings = _findings(recording, tracker, audio)
    return Clip({cutter.view: Frames.join(cutter.crops) for cutter in cutters}, audio, findings)


def _findings(recording: Recording, tracker: Tracker, audio: NDArray[np.int16]) -> Findings:
    faces, sounds = tracker.spans(recording.duration - CLOCK_SLACK), sound_spans(audio)
    speech = speech_spans(audio, sounds)
    faces, speech = overlap(faces, faces), overlap(speech, speech)  # drops the too brief
    if not overlap(faces, speech):
        # Traffic and music rise and fall too, and a voice model calls them fake. Only a face at
        # the same time makes it likely enough that the sound is someone speaking.
        speech = []
    whole, both = recording.duration + recording.sound_overhang, seconds(overlap(faces, sounds))
    faults: dict[Reason, bool] = {
        "damaged": recording.damaged,
        "no_video": not recording.has_video,
        "no_audio": not sounds,
        "too_short": recording.duration < MIN_DURATION + CLOCK_SLACK,
        "no_face": not faces or seconds(faces) < MIN_COVERAGE * whole,
        "no_speech": not speech or both < MIN_COVERAGE * whole,
    }
    reason = next((reason for reason, applies in faults.items() if applies), None)
    cautions = {
        "Several faces are in view; only one at a time was examined.": tracker.saw_several_faces,
        "Further video or audio tracks were not examined.": recording.has_other_tracks,
        f"For {whole - both:.1f} s there is no face or no sound.": not reason
        and whole - both > max(1, whole / 10),
    }
    return Findings(
        duration=recording.duration,
        face_spans=tuple(faces),
        speech_spans=tuple(speech),
        reason=reason,
        warnings=tuple(text for text, applies in cautions.items() if applies),
        facts=file_facts(recording, audio),
    )


class _Cutter:
    """Cuts one view's crops, holding pictures back only until the track around them is settled."""

    def __init__(
        self, view: View, jpeg_quality: int | None, tracker: Tracker, device: torch.device
    ) -> None:
        self.view = view
        self.crops: list[bytes] = []
        self._jpeg_quality = jpeg_quality
        self._tracker = tracker
        self._device = device
        self._waiting: deque[Picture] = deque()

    def offer(self, picture: Picture, shown: Span) -> None:
        self._waiting.extend(picture for _ in ticks(shown, self.view.fps))

    def cut(self, before: int) -> None:
        """Cut the waiting frames of all of the tracker's intervals up to `before`."""
        while self._waiting and (interval := self._interval(len(self.crops))) < before:
            batch: list[Picture] = []
            while self._waiting and self._interval(len(self.crops) + len(batch)) == interval:
                batch.append(self._waiting.popleft())
            # Calls change their resolution as they go; only like pictures can be cut together.
            for _, alike in groupby(
                batch, lambda picture: (picture.size, picture.frame.format.name)
            ):
                self.crops += self._cut(interval, list(alike))

    def _interval(self, frame: int) -> int:
        return int(frame * KEYS_PER_SECOND / self.view.fps + 1e-6)

    def _cut(self, interval: int, pictures: list[Picture]) -> list[bytes]:
        if not self._tracker.holds(interval):
            return [b""] * len(pictures)
        times = (len(self.crops) + np.arange(len(pictures))) / self.view.fps
        boxes = self._tracker.boxes(interval, times, self.view.region)
        crops = crop(pictures, boxes, (self.view.size, self.view.size), self._device)
        pixels = crops.round_().byte().permute(0, 2, 3, 1).contiguous().cpu().numpy()
        return [compress(picture, self._jpeg_quality) for picture in pixels]
