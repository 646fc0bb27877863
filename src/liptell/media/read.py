"""The one way from a file to a `Clip`, for preprocessing and for serving alike."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from liptell.clips.clip import (
    MIN_COVERAGE,
    MIN_DURATION,
    Clip,
    Findings,
    Reason,
    Span,
    overlap,
    seconds,
)
from liptell.clips.spec import ClipSpec
from liptell.media.cutter import cut_views
from liptell.media.decode import Recording, open_recording
from liptell.media.faces import face_finder
from liptell.media.facts import file_facts
from liptell.media.picture import Picture
from liptell.media.speaker import choose_speakers
from liptell.media.speech import sound_spans, speech_spans
from liptell.media.track import Track
from liptell.media.tracker import Tracker
from liptell.nn.device import best_device

CLOCK_SLACK = 0.005
"""Containers round timestamps; a frame stamped this much late still counts as on time."""

Onlooker = Callable[[Span, Picture], None]


@torch.inference_mode()
def read_clip(path: Path, spec: ClipSpec, onlooker: Onlooker | None = None) -> Clip:
    """Decode `path` for all the views in `spec`. Raises `MediaError` if it is unreadable.

    `onlooker` is shown each picture once, with the time for which it is on screen.
    """
    threads = torch.get_num_threads()
    # Crops are too small to share out. Waiting for each other, torch's threads only slow FFmpeg's.
    torch.set_num_threads(1)
    try:
        return _read(path, spec, onlooker, threads)
    finally:
        torch.set_num_threads(threads)


def _read(path: Path, spec: ClipSpec, onlooker: Onlooker | None, threads: int) -> Clip:
    device = best_device()
    tracker = Tracker(face_finder(device))
    with open_recording(path, threads) as recording:
        frames = cut_views(tracker.watch(_shown(recording, onlooker)), tracker.lead, spec, device)
        audio = recording.audio()
        choices = choose_speakers(tracker.sightings, audio)
        track = Track(
            key[i] if key else None for key, i in zip(tracker.sightings, choices, strict=True)
        )
        findings = _findings(recording, track, audio, tracker.saw_rivals or any(choices))
    if any(choices):
        # Who speaks is known only afterwards, and pictures are too large to keep until then.
        with open_recording(path, threads) as recording:
            frames = cut_views(_shown(recording), track, spec, device)
    return Clip(frames, audio, findings)


def _shown(
    recording: Recording, onlooker: Onlooker | None = None
) -> Iterator[tuple[Span, Picture]]:
    for (start, end), picture in recording.pictures():
        shown = start - CLOCK_SLACK, end - CLOCK_SLACK
        if onlooker:
            onlooker(shown, picture)
        yield shown, picture


def _findings(
    recording: Recording, track: Track, audio: NDArray[np.int16], crowded: bool
) -> Findings:
    faces, sounds = track.spans(recording.duration - CLOCK_SLACK), sound_spans(audio)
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
        "Several faces are in view; only the one that seemed to speak was examined.": crowded,
        "A face that does not move, as in a photograph, was not examined.": track.has_stills,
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
