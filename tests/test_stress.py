import sys

import numpy as np
import pytest
from commands import call
from samples import write_video
from scipy.signal import correlate

from liptell.clips.spec import SAMPLE_RATE, ClipSpec, View
from liptell.evaluation.stress import STRESSES, write_stressed
from liptell.forge.demo.performance import perform
from liptell.media.read import read_clip

VIEW = View(fps=25, size=48)
SPEC = ClipSpec(views=(VIEW,), jpeg_quality=None)


@pytest.fixture(scope="module")
def sideways(tmp_path_factory):
    """Stored on its side, with 0.2 s of silence first."""
    frames, sound = perform(0, 0, "")
    sound = sound + np.random.default_rng(0).normal(0, 0.005, len(sound))
    sound[: SAMPLE_RATE // 5] = 0
    path = tmp_path_factory.mktemp("stress") / "sideways.mp4"
    write_video(path, [np.rot90(frame, -1) for frame in frames], sound, rotation=90)
    return path, read_clip(path, SPEC)


@pytest.mark.parametrize("name", STRESSES)
def test_a_stress_moves_sound_and_picture_only_as_it_says(sideways, tmp_path, name):
    source, before = sideways
    write_stressed(source, before.findings.facts, STRESSES[name], tmp_path / "copy.mp4")
    after = read_clip(tmp_path / "copy.mp4", SPEC)
    assert after.findings.reason is None

    moved = {"silence added": 0.3, "silence trimmed": -0.2}.get(name, 0)
    likeness = correlate(after.audio.astype(float), before.audio.astype(float))
    heard = (likeness.argmax() - len(before.audio) + 1) / SAMPLE_RATE
    assert heard == pytest.approx(moved + STRESSES[name].lag, abs=0.015)
    old = before.frames[VIEW].decode(range(20, 40)).astype(float)
    errors = {
        shift: np.abs(after.frames[VIEW].decode(range(20 + shift, 40 + shift)) - old).mean()
        for shift in range(-10, 11)
    }
    assert min(errors, key=errors.get) / VIEW.fps == pytest.approx(moved, abs=0.045)
    assert (after.findings.facts.width < 0.8 * before.findings.facts.height) == STRESSES[
        name
    ].shrink


def test_sound_that_begins_in_digital_silence_can_be_written(tmp_path):
    """FFmpeg's default AAC coder never returns from this one. `twoloop` hangs on `sideways`."""
    code = """
from liptell.forge.demo.performance import perform
from liptell.media.encode import write_mp4
frames, sound = perform(0, 0, "", seconds=4)
sound[:16000] = 0
write_mp4("late.mp4", frames, sound)
"""
    call("timeout", "60", sys.executable, "-c", code, cwd=tmp_path)
    facts = read_clip(tmp_path / "late.mp4", SPEC).findings.facts
    assert facts.leading_silence == pytest.approx(1, abs=0.2)
