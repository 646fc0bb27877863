"""Stores that are brought up to date in steps, by the mechanism and by the stages that use it."""

import os
import shutil
import signal
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import call
from samples import preset, probe_config, tiny_config, write_video

from liptell.clips.shards import INDEX, Shards
from liptell.clips.spec import ClipSpec
from liptell.clips.update import MAX_SMALL_SHARDS, update_shards
from liptell.core import layout
from liptell.core.errors import LiptellError, MediaError
from liptell.core.settings import ForgeSettings
from liptell.forge.demo.performance import perform
from liptell.stages import encode, forge, plan, preprocess
from liptell.stages.examples import open_store

SPEC = ClipSpec(views=(), jpeg_quality=None)


def update(folder, stamps, shard_bytes=4000, die_at=None):
    """Entries of 1,000 bytes that their stamp decides. Returns the keys made, and the errors."""
    made = []

    def make(keys):
        for key in keys:
            if key == die_at:
                os.kill(os.getpid(), signal.SIGKILL)
            made.append(key)
            stamp = stamps[key]
            yield {"x": np.full(125, int(stamp))} if stamp.isdigit() else MediaError(stamp, "why")

    errors = update_shards(Path(folder), SPEC, stamps, make, shard_bytes)
    return made, {key: error.code for key, error in errors.items()}


def numbered(numbers):
    return {f"v{i}": str(i) for i in numbers}


def content(folder):
    return {key: int(arrays["x"][0]) for key, arrays in Shards(folder).items()}


def test_arrays_of_any_type_shape_and_name_come_back_as_they_were(tmp_path):
    rng, kinds = np.random.default_rng(0), ["?", "u1", "i2", "u4", "i8", "f2", "f4", "f8"]
    entries = {
        str(key): {
            f'{kind}/é":{{': rng.uniform(0, 99, rng.integers(4, size=rng.integers(4))).astype(kind)
            for kind in rng.choice(kinds, key % 5, replace=False)
        }
        for key in range(60)
    }
    update_shards(tmp_path, SPEC, {key: key for key in entries}, partial(map, entries.get), 300)
    for key, arrays in Shards(tmp_path).items():
        assert arrays.keys() == entries[key].keys()
        for name, array in arrays.items():
            np.testing.assert_array_equal(array, entries[key][name], strict=True)


@pytest.mark.parametrize("kept", [0, 50, 1500])
def test_a_shard_that_is_cut_short_is_named(tmp_path, kept):
    update(tmp_path, numbered(range(3)))
    os.truncate(shard := next(tmp_path.glob("*.safetensors")), kept)
    with pytest.raises(LiptellError, match=f"{shard.name} is cut short"):
        content(tmp_path)


def test_only_what_is_new_or_changed_is_made_and_the_result_is_the_same(tmp_path):
    update(tmp_path / "steps", numbered(range(10)))
    final = numbered(range(1, 12)) | {"v5": "55", "renamed": "0"}
    assert update(tmp_path / "steps", final)[0] == ["v5", "v10", "v11"]
    update(tmp_path / "once", final)
    assert content(tmp_path / "steps") == {key: int(stamp) for key, stamp in final.items()}
    assert (tmp_path / "steps" / INDEX).read_text() == (tmp_path / "once" / INDEX).read_text()


def test_a_kill_loses_only_the_unfinished_shard(tmp_path):
    script = (
        f"from test_update import *; update({str(tmp_path)!r}, numbered(range(12)), 4000, 'v9')"
    )
    call(sys.executable, "-c", script, cwd=Path(__file__).parent, status=-signal.SIGKILL)
    assert not (tmp_path / INDEX).exists()
    assert update(tmp_path, numbered(range(12)))[0] == ["v8", "v9", "v10", "v11"]
    assert list(content(tmp_path).values()) == list(range(12))


def test_dead_bytes_and_leftovers_are_reclaimed(tmp_path):
    update(tmp_path, numbered(range(20)))
    (tmp_path / ".partial-x").mkdir()
    (tmp_path / "shard-unfinished.safetensors").write_bytes(bytes(9000))
    assert update(tmp_path, numbered(range(0, 20, 4)))[0] == []
    assert list(content(tmp_path).values()) == [0, 4, 8, 12, 16]
    assert sum(file.stat().st_size for file in tmp_path.iterdir()) < 8000


def test_many_small_additions_do_not_leave_many_shards(tmp_path):
    for count in range(1, 41):
        update(tmp_path, numbered(range(count)), shard_bytes=10**6)
    assert len(list(tmp_path.glob("*.safetensors"))) <= MAX_SMALL_SHARDS
    assert list(content(tmp_path).values()) == list(range(40))


def test_a_bad_file_is_remembered_and_a_crash_is_tried_again(tmp_path):
    stamps = {"good": "1", "bad": "unreadable", "unlucky": "crashed"}
    update(tmp_path, stamps)
    assert update(tmp_path, stamps) == (["unlucky"], {"bad": "unreadable", "unlucky": "crashed"})
    assert content(tmp_path) == {"good": 1}


def test_the_stages_redo_a_changed_video_and_no_other(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("liptell.media.pool.cores", lambda: 1)
    probe = probe_config(tmp_path)[0].model_dump(mode="json")
    settings = ForgeSettings(methods=["blend"], fakes_per_video=1, max_originals=9, max_seconds=1.2)
    params = preset("demo").model_copy(update={"families": {"probe": probe}, "forge": settings})
    stores = layout.CLIPS, layout.FORGED_CLIPS, layout.FEATURES / "probe"
    plan.run(params)

    def run(splits):
        table = pd.DataFrame(splits.items(), columns=["path", "split"])
        table = table.assign(label="real", speaker=table["path"], source="", _use="all")
        table.to_parquet(layout.VALIDATED)
        table.to_parquet(layout.SPLITS)
        preprocess.run(params)
        forge.run(params)
        encode.run(params, "probe")
        return [Shards(store).digests for store in stores]

    def written():
        files = [*layout.ARTIFACTS.rglob("*.safetensors"), *forge.VIDEOS.iterdir()]
        return {file: file.stat().st_mtime_ns for file in files}

    for i, name in enumerate("abc"):
        write_video(Path(f"{name}.mp4"), *perform(i, 0, ""))
    Path("broken.mp4").write_text("404")
    splits = {"a.mp4": "train", "b.mp4": "gate", "c.mp4": "unused", "broken.mp4": "val"}
    first, files = run(splits), written()
    assert list(pd.read_parquet(layout.FORGED_TABLE).groupby("split").size()) == [2, 2]
    assert list(pd.read_csv(layout.FAILURES)["code"]) == ["unreadable"]
    assert pd.read_parquet(layout.FACTS)["face_coverage"].tolist() == pytest.approx([1] * 3, 0.01)
    assert (run(splits), written()) == (first, files)

    shutil.copyfile("c.mp4", "b.mp4")
    clips, forged, features = run(splits)
    assert clips == first[0] | {"b.mp4": first[0]["c.mp4"]}
    assert features["b.mp4"] == features["c.mp4"] != first[2]["b.mp4"]
    assert set(features) == {*clips, *forged}
    assert len(set(forged) & set(first[1])) == 2
    assert (
        sum(files.get(file) == time for file, time in written().items() if file.suffix == ".mp4")
        == 2
    )
    assert len(list(forge.VIDEOS.iterdir())) == 4

    coarser = params.media.model_copy(update={"jpeg_quality": 60})
    preprocess.run(params.model_copy(update={"media": coarser}))
    assert not set(Shards(layout.CLIPS).digests.values()) & set(clips.values())


def test_a_video_that_is_only_pretrained_on_gets_only_the_views_for_that(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("liptell.media.pool.cores", lambda: 1)
    probe, avff = probe_config(tmp_path)[0], tiny_config()
    families = {"probe": probe.model_dump(mode="json"), "avff": avff.model_dump(mode="json")}
    params = preset("demo").model_copy(update={"families": families})
    shutil.copyfile(write_video(Path("a.mp4")), "b.mp4")
    table = pd.DataFrame({"path": ["a.mp4", "b.mp4"], "_use": ["all", "pretrain"]})
    plan.run(params)
    table.to_parquet(layout.VALIDATED)
    preprocess.run(params)
    update_shards(layout.FORGED_CLIPS, Shards(layout.CLIPS).spec, {}, list)
    encode.run(params, "probe")
    labelled, unlabelled = map(open_store("probe").get, table["path"])
    assert set(labelled.frames) == {avff.input.view, probe.input.view}
    assert set(unlabelled.frames) == {avff.input.view}
    assert labelled.features
    assert not unlabelled.features
    np.testing.assert_array_equal(
        *(clip.frames[avff.input.view].data for clip in (labelled, unlabelled))
    )
