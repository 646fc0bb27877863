"""After `kill -9` or a full disk, the next run ends as an undisturbed one did."""

import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from unittest.mock import Mock

import psutil
import pytest
from commands import assert_they_end, call, environment
from workspaces import edit

from liptell.clips.shards import INDEX
from liptell.core import layout
from liptell.core.errors import LiptellError
from liptell.core.files import full_disk_explained
from liptell.core.settings import read_params
from liptell.datasets.layouts import read_dataset
from liptell.registry import candidates, tracking
from liptell.registry.versions import Registry
from liptell.stages import finetune, preprocess, pretrain
from liptell.stages.checkpoints import remove_recorded
from liptell.workspace.create import create_workspace
from liptell.workspace.data import add_dataset
from liptell.workspace.leftovers import clear_stale_lock
from liptell.workspace.pipeline import reproduce, require_up_to_date
from liptell.workspace.sources import open_source

pytestmark = pytest.mark.pipeline

CHECKPOINT = ".liptell/checkpoints/*/*/state.pt"
RESULTS = {
    "preprocess": [layout.CLIPS / INDEX, layout.FACTS, layout.FAILURES],
    "pretrain@avff": ["artifacts/pretrained/avff.safetensors", "reports/avff/pretrain/curves.csv"],
    "finetune@x3a": ["artifacts/finetuned/x3a.safetensors", "reports/x3a/finetune/curves.csv"],
}


def undo(root, stage):
    """As if the stage had never run."""
    shutil.rmtree(root / ".dvc/cache/runs")
    (root / "dvc.lock").unlink()
    for result in RESULTS[stage]:
        (root / result).unlink()
    if stage == "preprocess":  # all but an empty store
        for file in (root / layout.CLIPS).iterdir():
            file.unlink()


def kill_once_there_is(pattern, root, stage, **extra):
    """Kills the stage's process group, and returns when none of its descendants is left."""
    command = ["dvc", "repro", "--single-item", stage]
    with psutil.Popen(command, cwd=root, env=environment(**extra), start_new_session=True) as run:
        while not any(root.glob(pattern)):
            assert run.poll() is None
            time.sleep(0.01)
        family = run.children(recursive=True)
        os.killpg(run.pid, signal.SIGKILL)
    assert_they_end(family)


def leftovers(root):
    return [*root.rglob(".partial-*"), *root.glob(".dvc/cache/*/*/*/*.tmp"), *root.glob(CHECKPOINT)]


@pytest.mark.parametrize("stage", RESULTS)
def test_after_a_kill_a_stage_goes_on_to_the_same_result(trained, copy, tmp_path, stage):
    undo(copy, stage)
    if stage == "preprocess":
        hurry = "from liptell.clips import update; update.SHARD_SECONDS = 1"
        (tmp_path / "sitecustomize.py").write_text(hurry)
        path = os.pathsep.join([str(tmp_path), *sys.path])
        kill_once_there_is(f"{layout.CLIPS}/shard-*.json", copy, stage, PYTHONPATH=path)
        (saved,) = (copy / layout.CLIPS).glob("*.safetensors")
    else:
        kill_once_there_is(CHECKPOINT, copy, stage)
        (saved,) = copy.glob(CHECKPOINT)
    (saved.parent / ".partial-write").mkdir()  # as if the kill had come during these writes
    (next(copy.glob(".dvc/cache/files/md5/??")) / ".copy.tmp").touch()
    done = call("dvc", "repro", "--single-item", stage, cwd=copy)
    assert saved.exists() if stage == "preprocess" else "Resuming after step" in done.stderr
    for result in RESULTS[stage]:
        assert (copy / result).read_bytes() == (trained / result).read_bytes()
    call("liptell", "stage", "plan", cwd=copy)
    assert not leftovers(copy)


@pytest.mark.slow
@pytest.mark.parametrize("stage", ["pretrain@avff", "finetune@x3a"])
def test_under_torchrun_too(copy, stage):
    edit(copy / "params.yaml", {"processes: 1": "processes: 2"})
    undo(copy, stage)
    call("dvc", "repro", "--single-item", stage, cwd=copy)
    undisturbed = [(copy / result).read_bytes() for result in RESULTS[stage]]
    call("liptell", "stage", "plan", cwd=copy)
    undo(copy, stage)
    kill_once_there_is(CHECKPOINT, copy, stage)
    assert "Resuming after step" in call("dvc", "repro", "--single-item", stage, cwd=copy).stderr
    assert [(copy / result).read_bytes() for result in RESULTS[stage]] == undisturbed


def test_a_finished_training_is_kept_until_dvc_has_recorded_it(copy, monkeypatch):
    monkeypatch.chdir(copy)
    edit(copy / "params.yaml", {"epochs: 4\n": "epochs: 1\n"})
    finetune.run(read_params(), "x3a")
    remove_recorded()  # as if DVC had been killed, or found no room, and the stage ran again
    monkeypatch.setattr("liptell.training.loop.take_step", Mock(side_effect=AssertionError))
    finetune.run(read_params(), "x3a")
    call("dvc", "commit", "--force", "finetune@x3a")
    remove_recorded()
    assert not leftovers(copy)


def test_a_lock_is_cleared_only_if_its_holder_is_gone(copy):
    record = copy / ".dvc/tmp/rwlock"
    record.write_text(json.dumps({"read": {"data": [{"pid": os.getpid(), "cmd": "dvc repro"}]}}))
    clear_stale_lock(copy)
    assert record.exists()
    os.utime(record, (0, 0))  # so it was written by an earlier process with that number
    clear_stale_lock(copy)
    assert not record.exists()
    record.touch()  # as a full disk leaves it
    clear_stale_lock(copy)
    assert not record.exists()


def test_a_registry_whose_creation_was_killed_is_made_again(copy):
    script = "from liptell.registry.tracking import connect; connect()"
    with subprocess.Popen([sys.executable, "-c", script], cwd=copy) as process:
        while sum(file.stat().st_size for file in copy.glob(".liptell/mlflow.???")) < 300_000:
            assert process.poll() is None
            time.sleep(0.001)
        process.kill()
    assert call("liptell", "models", "list", "--json", cwd=copy).stdout.strip() == "[]"


@contextmanager
def no_room_past(size):
    """A limit on the size of files, which unlike a small disk needs no privilege."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        with pytest.raises(LiptellError, match="no room to write") as error, full_disk_explained():
            yield error
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def room_for_the_registry_alone():
    tracking.connect()
    return (layout.STATE / "mlflow.db").stat().st_size + 200_000


def test_a_full_disk_costs_preprocessing_none_of_its_store(copy, monkeypatch):
    monkeypatch.chdir(copy)
    shards = {file: file.read_bytes() for file in layout.CLIPS.glob("shard-*")}
    video = next(layout.DATA.rglob("*.mp4"))
    video.write_bytes(video.read_bytes() + bytes(8))
    with no_room_past(50_000) as error:
        preprocess.run(read_params())
    assert "artifacts/clips/shard-" in str(error.value)
    assert {file: file.read_bytes() for file in layout.CLIPS.iterdir()} == shards


@pytest.mark.parametrize("stage", [pretrain, finetune])
def test_a_full_disk_costs_training_no_checkpoint(copy, monkeypatch, stage):
    monkeypatch.chdir(copy)
    monkeypatch.setattr("liptell.training.loop.CHECKPOINT_EVERY_SECONDS", 0)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("liptell.training.loop._record", Mock(side_effect=InterruptedError))
        with pytest.raises(InterruptedError):
            stage.run(read_params(), "avff")
    (checkpoint,) = copy.glob(CHECKPOINT)
    content = checkpoint.read_bytes()
    with no_room_past(room_for_the_registry_alone()) as error:
        stage.run(read_params(), "avff")
    assert "state.pt" in str(error.value)
    assert (leftovers(copy), checkpoint.read_bytes()) == ([checkpoint], content)


def test_a_full_disk_registers_nothing_and_the_next_try_registers_it_whole(copy, monkeypatch):
    monkeypatch.chdir(copy)
    with no_room_past(room_for_the_registry_alone()):
        candidates.register(copy, [], None)
    assert not Registry().versions()
    Registry().export(candidates.register(copy, [], None).version, copy / "exported")
    weights = (folder / "weights.safetensors" for folder in (copy / "exported", layout.MODEL))
    assert len({file.read_bytes() for file in weights}) == 1


def test_a_full_disk_adds_no_data_and_the_next_try_adds_it_all(trained, copy):
    videos, params = trained / "data/demo", (copy / "params.yaml").read_text()
    sizes = sorted(file.stat().st_size for file in videos.rglob("*.mp4"))
    with open_source(str(videos)) as source:
        with no_room_past(sizes[len(sizes) // 2]):
            add_dataset(copy, source, read_dataset(videos), "more", "all")
        assert (copy / "params.yaml").read_text() == params
        add_dataset(copy, source, read_dataset(videos), "more", "all")
    for file in videos.rglob("*.mp4"):
        assert (copy / "data/more" / file.relative_to(videos)).read_bytes() == file.read_bytes()
    assert not leftovers(copy)


def test_a_disk_that_fills_while_dvc_writes_its_lock_file_leaves_that_whole(tmp_path):
    create_workspace(root := tmp_path / "w", "demo")
    stages = "stages: {big: {cmd: echo, params: [text]}, more: {cmd: echo, params: [text]}}"
    (root / "dvc.yaml").write_text(stages)
    (root / "params.yaml").write_text(f"text: {'x' * 200_000}")
    reproduce(root, "big")
    before = (root / "dvc.lock").read_bytes()
    with no_room_past(300_000):
        reproduce(root, "more", log=lambda _: None)
    assert (root / "dvc.lock").read_bytes() == before


def test_a_change_during_the_run_keeps_its_result_from_being_registered(copy):
    require_up_to_date(copy)
    edit(copy / "params.yaml", {"false_alarm_rate: 0.04": "false_alarm_rate: 0.05"})
    with pytest.raises(LiptellError, match="calibrate depends on changed during the run"):
        require_up_to_date(copy)
