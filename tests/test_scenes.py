"""Who is examined, and when: cuts, several faces, faces that come and go, photographs."""

import cv2
import numpy as np
import pytest
from samples import write_video

from liptell.clips.clip import ticks
from liptell.clips.spec import ClipSpec, View
from liptell.forge.demo.performance import perform
from liptell.media.read import read_clip

VIEW = View(fps=25, size=32, region="head")
SPEC = ClipSpec(views=(VIEW,), jpeg_quality=None)
(ANN, ANN_SAYS), (BOB, BOB_SAYS) = perform(0, 0, ""), perform(1, 0, "")


@pytest.fixture
def read(tmp_path):
    return lambda *content, **how: read_clip(write_video(tmp_path / "v.mp4", *content, **how), SPEC)


def who(clip, span):
    """Whose are the crops of a span, by the colour behind the head."""
    colours = clip.frames[VIEW].decode(ticks(span, 25))[:, 1:4, 3:6].mean((1, 2))
    walls = np.array([ANN[0][0, 0], BOB[0][0, 0]])
    return {("Ann", "Bob")[i] for i in np.abs(colours[:, None] - walls).sum(-1).argmin(1)}


def small(frames):
    return [np.pad(cv2.resize(f, (100, 100)), [(30, 30), (0, 0), (0, 0)], "edge") for f in frames]


def test_a_face_that_leaves_and_returns_has_two_spans(read):
    clip = read(ANN[:21] + [np.full_like(ANN[0], 90)] * 14 + ANN[35:])
    np.testing.assert_allclose(clip.findings.face_spans, [(0, 0.8), (1.4, 2.4)], atol=0.01)


@pytest.mark.parametrize("cut", [30, 33])
def test_a_cut_to_another_face_in_the_same_place_ends_the_track(read, cut):
    clip = read(ANN[:cut] + BOB[cut:])
    before, after = clip.findings.face_spans
    assert cut / 25 - 0.21 < before[1] <= cut / 25 <= after[0] < cut / 25 + 0.21
    assert (who(clip, before), who(clip, after)) == ({"Ann"}, {"Bob"})


def test_a_cut_in_the_last_moment_is_seen(read):
    clip = read(ANN[:58] + BOB[58:])
    assert [who(clip, span) for span in clip.findings.face_spans] == [{"Ann"}]


def test_fast_movement_is_not_a_cut(read):
    shifts = (25 * np.sin(np.arange(60) / 7)).astype(int)
    wide = [np.pad(frame, [(0, 0), (40, 40), (0, 0)], "edge") for frame in ANN]
    clip = read([np.roll(frame, x, axis=1) for frame, x in zip(wide, shifts, strict=True)])
    assert len(clip.findings.face_spans) == 1


@pytest.mark.parametrize(("sound", "speaker"), [(ANN_SAYS, "Ann"), (BOB_SAYS, "Bob")])
def test_of_two_talking_faces_the_one_that_is_heard_is_examined(read, sound, speaker):
    clip = read(np.concatenate([ANN, small(BOB)], axis=2), sound)
    assert [who(clip, span) for span in clip.findings.face_spans] == [{speaker}]
    assert "Several faces" in clip.findings.warnings[0]


def test_speakers_who_take_turns_are_examined_in_turn(read):
    ann, bob = ANN + [ANN[-1]] * 60, [BOB[0]] * 60 + BOB
    clip = read(np.concatenate([ann, small(bob)], axis=2), np.concatenate([ANN_SAYS, BOB_SAYS]))
    first, second = clip.findings.face_spans
    assert (who(clip, first), who(clip, second)) == ({"Ann"}, {"Bob"})
    assert (first[1], second[0]) == pytest.approx((2.4, 2.4), abs=0.5)


def test_a_photograph_is_not_a_face_to_examine(read):
    findings = read([ANN[0]] * 60).findings
    assert findings.reason == "no_face"
    assert "photograph" in findings.warnings[0]


def test_a_video_of_two_frames_a_second_is_no_photograph(read):
    findings = read([ANN[i // 12 * 12] for i in range(60)]).findings
    assert (findings.reason, findings.warnings, len(findings.face_spans)) == (None, (), 1)
