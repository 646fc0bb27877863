from dataclasses import replace
from typing import get_args

import av
import numpy as np
import pandas as pd
import pytest
from samples import clock_clip, preset, write_video

from liptell.clips.spec import SAMPLE_RATE, ClipSpec, View
from liptell.core.settings import ForgeMethod, ForgeSettings
from liptell.datasets.labels import labels
from liptell.forge.augment import Forger
from liptell.forge.demo.performance import perform
from liptell.forge.jobs import plan_jobs
from liptell.forge.takes import Take, forge, looped, with_joins
from liptell.forge.videos import forge_videos
from liptell.media.read import read_clip

FACE, MOUTH = View(fps=25, size=96), View(fps=12.5, size=48, region="mouth")
DONOR = perform(0, 1, "")[1].astype(np.float32)


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    frames, sound = perform(0, 0, "")
    talking = tmp_path_factory.mktemp("videos") / "talking.mp4"
    write_video(talking, frames + frames[:10], np.concatenate([sound, sound[:6400]]))
    return read_clip(talking, ClipSpec(views=(FACE, MOUTH), jpeg_quality=None))


@pytest.fixture(scope="module")
def take(clip):
    return Take.cut(clip, FACE, 2.0, np.random.default_rng(0))


@pytest.mark.parametrize(("view", "seed"), [(FACE, 0), (FACE, 1), (MOUTH, 1), (MOUTH, 2)])
@pytest.mark.parametrize("method", get_args(ForgeMethod))
def test_a_fake_differs_only_in_the_stream_and_time_that_its_label_says(clip, method, view, seed):
    take = Take.cut(clip, view, 2.0, np.random.default_rng(0))
    made, label = forge(take, method, DONOR, np.random.default_rng(seed))
    assert label.mismatched == method.startswith("dub")
    assert len(label.segments) == method.endswith("_word")
    changes = [
        ((made.audio != take.audio).nonzero()[0] / SAMPLE_RATE, not label.video),
        (((made.video != take.video).any((1, 2, 3)).nonzero()[0] + 0.5) / view.fps, label.video),
    ]
    ((start, end),) = label.segments or [(0, 2)]
    assert 0.199 <= end - start <= (0.701 if label.segments else 2)
    for times, altered in changes:
        assert (len(times) > 0) == altered
        if altered:
            assert (times.min(), times.max()) == pytest.approx((start, end), abs=0.07)
    assert made.audio.std() == pytest.approx(take.audio.std(), rel=0.1)


@pytest.mark.parametrize("fps", [4, 8, 12.5, 16])
def test_a_take_keeps_its_sound_with_its_picture(fps):
    view = View(fps=fps, size=16)
    take = Take.cut(clock_clip(view, spans=[(0.4, 3)]), view, 4, np.random.default_rng(0))
    heard = take.audio[:: round(SAMPLE_RATE / fps)] * 2**15
    assert list(heard) == list(take.video[:, 0, 0, 0])


def test_a_regenerated_mouth_leaves_the_eyes_alone(take):
    made, _ = forge(take, "mouth", DONOR, np.random.default_rng(0))
    difference = np.abs(made.video.astype(int) - take.video)
    assert difference[:, :30].max() == 0
    assert difference[:, 60:85, 30:66].mean() > 1


@pytest.mark.parametrize("seed", range(4))
def test_resynthesised_speech_keeps_its_rhythm_but_not_its_waveform(take, seed):
    made, _ = forge(take, "vocoder", DONOR, np.random.default_rng(seed))
    envelopes = [np.abs(each.audio).reshape(-1, 640).mean(1) for each in (take, made)]
    assert np.corrcoef(*envelopes)[0, 1] > 0.9
    assert abs(np.corrcoef(take.audio, made.audio)[0, 1]) < 0.5


def test_joins_are_faded(take):
    flat = replace(take, audio=np.full(32000, 0.1, np.float32))
    made, _ = forge(flat, "dub_word", -flat.audio, np.random.default_rng(0))
    assert made.audio.min() == pytest.approx(-0.1, abs=0.01)
    assert np.abs(np.diff(made.audio)).max() < 0.01
    assert (
        np.abs(np.diff(looped(np.linspace(-1, 1, 8000, dtype=np.float32), 100, 30000))).max() < 0.05
    )


@pytest.mark.parametrize("method", [None, "mouth", "blend_word", "vocoder_word", "dub_word"])
def test_a_twin_and_its_fakes_all_have_one_word_joined_in(take, method):
    made, label = with_joins(take, method, DONOR, np.random.default_rng(0))
    assert label.fake == bool(method)
    assert 0.2 <= (made.audio != take.audio).sum() / SAMPLE_RATE <= 0.75


def test_forging_as_augmentation_gives_clips_that_can_be_trained_on(clip):
    forger, rng = Forger(MOUTH, ("mouth_word",), 90), np.random.default_rng(0)
    (twin, real), (fake, label) = (forger(clip, clip, wanted, rng) for wanted in (False, True))
    assert (real.fake, label.video, len(label.segments)) == (False, True, 1)
    for made in (twin, fake):
        assert made.frames[MOUTH].decode([0, 28]).shape == (2, 48, 48, 3)
        # As in any clip, the sound's edges are left out.
        assert made.findings.spans == [pytest.approx((0.06, 2.68), abs=0.02)]


def test_added_videos_change_few_jobs_and_a_small_split_gets_some():
    splits = ["val", "gate", "test"] * 5 + ["train"] * 3015
    paths = [f"{i}.mp4" for i in range(len(splits))]
    table = pd.DataFrame({"path": paths, "split": splits, "speaker": splits})
    table = table.assign(label="real", source="")
    settings = preset("small").forge
    before, after = (plan_jobs(rows, settings, seed=0) for rows in (table[:3000], table[::-1]))
    assert len(before) == len(after) == 150
    assert {job.original for job in before} >= set(paths[:15])
    assert sum(job not in before for job in after) <= 8


def container_facts(path):
    with av.open(str(path)) as container:
        video, audio = container.streams
        return (
            video.name,
            video.cctx.width,
            video.frames,
            audio.name,
            audio.cctx.rate,
            audio.duration,
        )


def test_forged_files_keep_their_split_and_cannot_be_told_by_their_container(tmp_path):
    paths = [str(write_video(tmp_path / f"{i}.mp4", *perform(i, 0, ""))) for i in range(4)]
    table = pd.DataFrame(
        {
            "path": [*paths, str(tmp_path / "missing.mp4")],
            "label": "real",
            "source": "",
            "speaker": list("abcde"),
            "split": ["train", "train", "test", "test", "val"],
        }
    )
    settings = ForgeSettings(
        methods=["dub", "mouth_word"], fakes_per_video=2, max_originals=9, max_seconds=2
    )
    made = forge_videos(table, tmp_path / "out", settings, seed=0)
    assert [label.fake for label in labels(made)] == [False, True, True] * 4
    assert list(made["original"].map(table.set_index("path")["split"])) == list(made["split"])
    dubs = made[made["donor"] != ""]
    assert list(dubs["donor"].map(table.set_index("speaker")["split"])) == list(dubs["split"])
    assert list(dubs["method"]) == ["dub"] * 4
    assert len({container_facts(tmp_path / "out" / name) for name in made["path"]}) == 1
    again = forge_videos(table, tmp_path / "again", settings, seed=0)
    for name in again["path"]:
        assert (tmp_path / "again" / name).read_bytes() == (tmp_path / "out" / name).read_bytes()


def test_an_unreadable_video_is_named_and_costs_no_other_its_fakes(tmp_path, capfd):
    good, bad = write_video(tmp_path / "good.mp4"), tmp_path / "bad.mp4"
    bad.write_text("no video")
    table = pd.DataFrame({"path": [str(good), str(bad)]})
    table = table.assign(label="real", source="", speaker="ann", split="")
    settings = ForgeSettings(methods=["dub"], fakes_per_video=1, max_originals=9, max_seconds=1.2)
    assert list(forge_videos(table, tmp_path / "out", settings, 0)["original"]) == [str(good)] * 2
    assert f"Nothing was forged from {bad}: " in capfd.readouterr().err
