"""From labels to targets, and from logits over time to a verdict's score and segments."""

import numpy as np
import pytest
import torch
from scipy.special import expit

from liptell.bundle import Calibration, Member
from liptell.clips.label import Label
from liptell.family.evidence import RATE, Evidence, Trace, any_of, scan, spread, trace
from liptell.family.losses import stream_loss
from liptell.inference.ensemble import fuse
from liptell.inference.segments import find_segments

NAN = np.nan
CALIBRATION = Calibration(slope=1, intercept=0, cut=0, fake_share=0.5, false_alarm_rate=0.1)


def timeline(seconds, *fakes, level=9.0):
    logits = np.full(seconds * RATE, -5.0)
    for start, end in fakes:
        logits[round(start * RATE) : round(end * RATE)] = level
    return logits


def evidence(**timelines):
    traces = {name: Trace(scan(logits), logits) for name, logits in timelines.items()}
    return Evidence(any_of(each.logit for each in traces.values()), traces, np.ones(4))


@pytest.mark.parametrize(
    ("label", "targets"),
    [
        (Label(False), [0, 0, NAN]),
        (Label(True, video=True, audio=False), [1, 0, NAN]),
        (Label(True, audio=True), [NAN, 1, NAN]),
        (Label(True), [NAN, NAN, 1]),
        (Label(True, video=False), [0, NAN, 1]),
        (Label(True, video=False, audio=False), [NAN, NAN, NAN]),
        (Label(True, video=True, audio=True, segments=((2, 3),)), [0, 0, NAN]),
    ],
)
def test_what_each_stream_learns_from_a_label(label, targets):
    np.testing.assert_array_equal(label.targets(np.array([1.0])), [targets])


def gradients(label, video, audio):
    logits = torch.tensor([[video], [audio]], requires_grad=True)
    stream_loss(*logits, torch.from_numpy(label.targets(np.array([1.0])))).backward()
    return logits.grad[:, 0].tolist()


def test_without_stream_labels_a_fake_in_one_stream_does_not_accuse_the_other():
    assert gradients(Label(True), 8.0, -3.0) == pytest.approx([0, 0], abs=1e-3)
    assert max(gradients(Label(True), -3.0, -3.0)) < -0.3
    assert gradients(Label(True, video=False, audio=False), 1.0, -1.0) == [0, 0]


@pytest.mark.parametrize("logits", [(0.3, -1.2), (-30.0, -31.0), (50.0, 2.0), (-4.0,)])
def test_the_probabilistic_or(logits):
    assert expit(any_of(logits)) == pytest.approx(1 - np.prod(1 - expit(logits)), rel=1e-3)
    assert any_of(logits) >= max(logits) - 1e-9


def test_overlapping_windows_are_averaged_and_gaps_stay_unexamined():
    np.testing.assert_array_equal(
        spread([(0, 0.08), (0.04, 0.12)], [1, 3], 0.2), [1, 2, 3, NAN, NAN]
    )


def test_a_short_fake_in_a_long_video_is_found_where_the_mean_misses_it():
    spans, logits = [(i, i + 1) for i in range(120)], [9.0 if i == 70 else -5.0 for i in range(120)]
    assert trace(spans, logits, 120, "mean").logit < -4
    assert trace(spans, logits, 120, "scan").logit > 2


@pytest.mark.parametrize("deviation", [1, 3, 8])
def test_a_long_real_video_is_no_likelier_to_be_called_fake(deviation):
    rng = np.random.default_rng(0)
    short, long = (
        [scan(rng.normal(-4, deviation, n).repeat(10)) for _ in range(300)] for n in (8, 1500)
    )
    assert np.mean(np.array(long) > np.quantile(short, 0.9)) < 0.1


def test_segments_say_when_and_in_which_stream():
    found = find_segments(
        evidence(video=timeline(10, (1, 1.4), (6, 7)), audio=timeline(10, (3, 3.2), (6, 7.2))),
        CALIBRATION,
    )
    assert [(s.start, s.end, s.modality) for s in found] == [
        (1, 1.4, "video"),
        (3, 3.2, "audio"),
        (6, 7.2, "both"),
    ]


def test_a_faint_blip_is_a_segment_only_if_there_is_nothing_else():
    blip = timeline(10, (2, 2.2), level=1.0)
    assert [s.start for s in find_segments(evidence(video=blip), CALIBRATION)] == [2]
    assert [
        s.start
        for s in find_segments(evidence(video=blip, audio=timeline(10, (5, 6))), CALIBRATION)
    ] == [5]


def test_in_a_fusion_a_member_that_saw_nothing_counts_as_it_does_for_a_real_video():
    members = [
        Member(family="f", config={}, share=share, typical_real=-5) for share in (0.3, 0.1, 0.6)
    ]
    joint, streams = evidence(both=np.array([2.0, NAN])), evidence(video=np.array([-2.0, -2.0]))
    fused = fuse([joint, streams, None], members)
    assert fused.logit == pytest.approx(0.6 - 0.2 - 3)
    assert list(fused.traces) == ["video"]
    np.testing.assert_allclose(fused.traces["video"].timeline, [1, -2])
    assert fuse([None], members[:1]) is None
