import numpy as np
import pandas as pd
import pytest
from samples import write_video
from scipy.stats import ks_2samp
from traffic import predictions, reference

from liptell.clips.spec import ClipSpec, View
from liptell.evaluation.shifts import write_shifted
from liptell.media.read import read_clip
from liptell.monitoring.drift import compare, judge
from liptell.monitoring.embeddings import with_embedding_signals
from liptell.monitoring.labelling import worth_labelling
from liptell.monitoring.signals import observations


def moved(before, now, min_effect=0.5):
    findings = compare(*with_embedding_signals(before, now.reset_index(drop=True)), min_effect)
    return {each.signal: each for each in findings if each.moved}


@pytest.mark.parametrize(("size", "window"), [(50, 100), (1000, 30)])
def test_the_same_traffic_seldom_alarms_whatever_the_sizes(size, window):
    pool = reference(1500)
    cuts = (pool.sample(size + window, random_state=seed) for seed in range(50))
    assert sum(bool(moved(cut[:size], cut[size:])) for cut in cuts) <= 1


def test_a_small_move_does_not_alarm_however_sure_it_is():
    rates = np.random.default_rng(0).normal(1.05e6, 2e5, 2000)
    before, now = reference(2000), observations(predictions(2000, bit_rate=rates))
    assert ks_2samp(before["bit_rate"], now["bit_rate"]).pvalue < 1e-6
    assert not moved(before, now)
    assert "bit_rate" in moved(before, now, min_effect=0.1)


def test_one_column_is_enough_and_the_alarm_says_what_moved():
    found = moved(reference(), observations(predictions(100, bandwidth=[4000] * 30 + [7500] * 70)))
    assert [each.words for each in found.values()] == [
        "The sound's highest frequency is 4 kHz or less in 30% of 100 videos, against 0% in the "
        "reference."
    ]
    found = moved(reference(bandwidth=8000), observations(predictions(100, bandwidth=3950)))
    assert found["bandwidth"].words.endswith("The median went from 8 to 4 kHz.")


def test_a_stream_that_goes_missing_is_drift_but_one_odd_file_is_not():
    def muted(count):
        return observations(predictions(100, sample_rate=[0] * count + [48_000] * (100 - count)))

    assert not moved(reference(), muted(2))
    assert set(moved(reference(), muted(25))) == {"audio_format"}
    assert "format is missing in 100%" in moved(reference(), muted(100))["audio_format"].words


def test_a_difference_too_fine_to_mean_anything_is_not_drift():
    assert not moved(reference(), observations(predictions(100, frame_rate=24.97)))


def test_a_move_that_only_the_embeddings_show_is_drift():
    found = moved(reference(), observations(predictions(100, far=0.6)))
    assert {each.group for each in found.values()} == {"embeddings"}


def test_a_reference_of_few_speakers_expects_other_speakers_to_differ():
    rng, before, now = np.random.default_rng(0), reference(160), observations(predictions(100))
    alarms = {"told": 0, "not told": 0}
    for _ in range(100):
        before["loudness"] = rng.normal(-25, 5, 8).repeat(20)
        speakers = {"told": np.arange(160) // 20, "not told": np.arange(160)}
        for name in alarms:
            alarms[name] += judge("loudness", before.assign(speaker=speakers[name]), now, 0.5).moved
    assert alarms["told"] <= 1
    assert alarms["not told"] > 30


@pytest.mark.parametrize("sizes", [[5] * 32, [81] + [1] * 39])
def test_new_speakers_who_send_several_videos_each_are_not_drift_but_a_shift_is(sizes):
    rng, speakers = np.random.default_rng(0), np.arange(len(sizes)).repeat(sizes)
    alarms = []
    for _ in range(100):
        before = pd.DataFrame({"loudness": rng.normal(-25, 5, 40)[speakers], "speaker": speakers})
        now = pd.DataFrame({"loudness": rng.normal(-25, 5, 10).repeat(5)})
        alarms.append([judge("loudness", before, now + shift, 0.5).moved for shift in (0, 20)])
    unshifted, shifted = np.sum(alarms, 0)
    assert unshifted <= 2
    assert shifted == 100


def test_those_worth_labelling_show_the_drift_and_are_not_labelled_copies_or_unusable():
    before = reference()
    usual, shifted = predictions(60), predictions(40, 1, bandwidth=3500, far=1)
    shifted[1] = shifted[1].model_copy(update={"reason": "no_face"})
    twins = predictions(5, 2, bandwidth=3500)
    twins = [p.model_copy(update={"embedding": [9.0] * 32, "score": 0.5}) for p in twins]
    window = usual + shifted + twins
    found = list(moved(before, observations(window)).values())
    listed = worth_labelling(window, before, found, {shifted[0].id})
    assert len(listed) == 20
    assert listed[0].id == twins[0].id
    assert {each.id for each in listed[1:]} <= {each.id for each in shifted[2:]}
    assert all("bandwidth" in each.shows for each in listed)


@pytest.mark.parametrize(
    ("shift", "changes"),
    [
        ("telephone", {"bandwidth"}),
        ("re-encoded", {"bit_rate"}),
        ("muted", {"bandwidth", "sample_rate", "channels", "bit_rate"}),
    ],
)
def test_a_shift_changes_only_what_it_names(tmp_path, shift, changes):
    source = write_video(tmp_path / "a.mp4")
    spec = ClipSpec(views=(View(fps=5, size=32),), jpeg_quality=90)
    write_shifted(source, shift, tmp_path / "b.mp4")
    before, after = (read_clip(p, spec).findings.facts for p in (source, tmp_path / "b.mp4"))
    names = "bandwidth", "sample_rate", "channels", "bit_rate", "width", "duration", "frame_rate"
    ratios = {name: getattr(after, name) / getattr(before, name) for name in names}
    assert {name for name, ratio in ratios.items() if not 0.75 < ratio < 1.1} == changes
