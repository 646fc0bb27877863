"""Every row of the awkward recordings' expected.csv, through Python and the command line."""

import csv
import json
from functools import cache

import numpy as np
import pytest
from commands import call
from samples import SHARED, write_model
from scipy.signal import correlate

import liptell
from liptell.clips.spec import SAMPLE_RATE, ClipSpec, View
from liptell.media.decode import open_recording
from liptell.media.read import read_clip

VIEW = View(fps=25, size=64)
TABLE = SHARED / "awkward" / "expected.csv"
ROWS = list(csv.DictReader(TABLE.read_text().splitlines())) if TABLE.exists() else []


@cache
def read(path):
    return read_clip(path, ClipSpec(views=(VIEW,), jpeg_quality=None))


def faces(clip):
    return clip.frames[VIEW].decode(range(70)).astype(float)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """It finds nothing fake, so it says `real` wherever that is allowed."""
    return write_model(tmp_path_factory.mktemp("awkward") / "model", cut=50)


@pytest.fixture(scope="module")
def printed(shared, model):
    paths = [shared / "awkward" / row["file"] for row in ROWS]
    lines = call("liptell", "predict", *paths, "--model", model, "--json", status=1).stdout
    return dict(zip(paths, map(json.loads, lines.splitlines()), strict=True))


@pytest.mark.parametrize(("name", "outcome"), [(row["file"], row["outcome"]) for row in ROWS])
def test_a_recording_has_its_expected_outcome(shared, model, printed, name, outcome):
    path, detector = shared / "awkward" / name, liptell.load(model)
    if outcome == "error":
        with pytest.raises(liptell.MediaError) as raised:
            read(path)
        assert printed[path]["error"] == {"code": raised.value.code, "message": str(raised.value)}
        return
    clip = read_clip(path, detector.card.clip_spec)
    for verdict in (printed[path], detector.judge(clip, name).model_dump()):
        if outcome in ("same", "scored"):
            assert (verdict["label"], verdict["reason"]) == ("real", None)
        elif outcome != "any":
            assert (verdict["label"], verdict["reason"]) == ("inconclusive", outcome)
        assert any("Several faces" in text for text in verdict["warnings"]) == ("two_faces" in name)


@pytest.mark.parametrize(
    "name", [row["file"] for row in ROWS if row["outcome"] == "same" or "two_faces" in row["file"]]
)
def test_a_recording_gives_the_face_and_the_sound_of_the_reference(shared, name):
    clip, reference = read(shared / "awkward" / name), read(shared / "awkward" / "reference.mp4")
    assert np.abs(faces(clip) - faces(reference)).mean() < 5
    peak = correlate(clip.audio.astype(float), reference.audio.astype(float)).argmax()
    assert abs(peak - len(reference.audio) + 1) < 0.02 * SAMPLE_RATE


def test_the_number_of_threads_changes_nothing_in_a_file_that_was_cut_off(shared):
    def seen(threads):
        with open_recording(shared / "awkward" / "cut_off.mp4", threads) as recording:
            return [span for span, _ in recording.pictures()], recording.damaged

    assert seen(1) == seen(2) == seen(8)
    assert seen(1)[1]
