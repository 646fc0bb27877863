import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import clock_clip, noise_clip

from liptell.clips.clip import overlap
from liptell.clips.label import Label
from liptell.clips.spec import ClipSpec, View
from liptell.clips.store import ClipStore, clip_arrays
from liptell.clips.update import update_shards
from liptell.clips.windows import labelled_window, random_windows, sliding_windows, stretches

VIEW = View(fps=12.5, size=16)
SPEC = ClipSpec(views=(VIEW,), jpeg_quality=None)
quick = settings(max_examples=60, deadline=None, derandomize=True)
spans = st.tuples(st.floats(0, 2), st.floats(0.51, 4)).map(lambda s: (s[0], s[0] + s[1]))


def test_the_store_gives_back_what_went_in_across_shards(tmp_path):
    clips = {f"data/é {i}/a.mp4": noise_clip(VIEW, i) for i in range(7)}
    entries, stamps = map(clip_arrays, clips.values()), {key: key for key in clips}
    update_shards(tmp_path / "store", SPEC, stamps, lambda _: entries, shard_bytes=200_000)
    store = ClipStore(tmp_path / "store")
    assert len(list((tmp_path / "store").glob("*.safetensors"))) == 3
    assert list(store) == list(clips)
    for key, clip in clips.items():
        for stored in (store[key], pickle.loads(pickle.dumps(store))[key]):
            assert stored.findings == clip.findings
            np.testing.assert_array_equal(stored.audio, clip.audio)
            np.testing.assert_array_equal(
                stored.frames[VIEW].decode([24, 0]), clip.frames[VIEW].decode([24, 0])
            )


@quick
@given(spans, st.sampled_from([5, 12.5, 25]), st.integers(0, 99))
def test_windows_keep_sound_with_its_picture_and_stay_within_the_span(span, fps, seed):
    view = View(fps=fps, size=16)
    clip = clock_clip(view, 6.4, [span])
    drawn = random_windows(clip, view, 16, np.random.default_rng(seed), count=2, apart=2)
    for window in drawn + sliding_windows(clip.findings.spans, view, 16, 8):
        shown, heard = window.video(clip)[:, 0, 0, 0], window.audio(clip).reshape(16, -1)
        assert (heard == shown[:, None]).all()
        assert span[0] - 1e-4 <= shown.min() / fps
        assert (int(shown.max()) + 1) / fps <= span[1] + 1e-4


@quick
@given(spans)
def test_sliding_windows_cover_every_frame(span):
    clip = clock_clip(VIEW, 6.4, [span])
    covered = {
        i for window in sliding_windows(clip.findings.spans, VIEW, 16, 2) for i in window.numbers
    }
    assert covered == set(*stretches(clip.findings.spans, VIEW))


@pytest.mark.parametrize("seconds", [0.8, 1.28, 4.0])
def test_a_pair_of_windows_differs_and_starts_anywhere(seconds):
    clip, rng = clock_clip(VIEW, seconds), np.random.default_rng(0)
    starts = np.array(
        [[w.start for w in random_windows(clip, VIEW, 16, rng, 2, 2)] for _ in range(200)]
    )
    assert (np.diff(starts) >= 2).all()
    assert len(np.unique(starts)) >= 9


@quick
@given(st.floats(0, 5.9), st.integers(0, 99))
def test_a_training_window_takes_in_the_fake_part(start, seed):
    label = Label(True, segments=((start, start + 0.3),))
    window = labelled_window(clock_clip(VIEW, 6.4), label, VIEW, 8, np.random.default_rng(seed))
    assert window.span[0] < start + 0.3
    assert window.span[1] >= start


def test_overlap_drops_what_is_too_short_to_examine():
    assert overlap([(0, 2), (3, 9)], [(1, 3.2), (5, 6), (8, 12)]) == [(1, 2), (5, 6), (8, 9)]


def test_a_fake_that_just_fills_a_window_is_not_looped_as_a_real_one_is_not():
    clip, rng = clock_clip(VIEW, 16 / VIEW.fps), np.random.default_rng(0)
    for label in (Label(False), Label(True, segments=((0.2, 0.5),))):
        assert {labelled_window(clip, label, VIEW, 16, rng).start for _ in range(9)} == {0}
