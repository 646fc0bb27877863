"""Preprocessing and scoring on a Dask cluster of two worker processes on the loopback address."""

import json
import os
import signal
import sys
from functools import partial
from pathlib import Path

import dask
import pandas as pd
import pytest
from commands import call
from samples import preset, write_model, write_video
from servers import dask_cluster, free_ports
from test_pool import SPEC, hang

import liptell
from liptell.clips.shards import INDEX
from liptell.core import layout
from liptell.core.errors import LiptellError, TransientError
from liptell.forge.demo.performance import perform
from liptell.media import cluster, worker
from liptell.media.pool import ReaderPool
from liptell.media.read import read_clip
from liptell.stages import plan, preprocess

pytestmark = pytest.mark.pipeline


def be_impatient():
    worker.STALL_SECONDS = 3


@pytest.fixture(scope="module")
def client():
    with dask_cluster() as client:
        client.run(be_impatient)
        yield client


@pytest.fixture
def address(client, monkeypatch):
    monkeypatch.setenv(cluster.ADDRESS, client.scheduler.address)


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("videos")
    for i in range(4):
        write_video(folder / f"{i}.mp4", *perform(i, 0, ""))
    (folder / "2-broken.mp4").write_text("404")
    return sorted(map(str, folder.iterdir()))


def tasks_done(client):
    return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


def run_all(*jobs):
    with ReaderPool(1) as pool:
        return list(cluster.run_anywhere(jobs, pool))


def test_preprocessing_gives_the_same_store(client, videos, tmp_path, monkeypatch):
    def results(folder):
        folder.mkdir()
        monkeypatch.chdir(folder)
        plan.run(preset("demo"))
        pd.DataFrame({"path": videos, "_use": "all"}).to_parquet(layout.VALIDATED)
        preprocess.run(preset("demo"))
        return [file.read_bytes() for file in (layout.CLIPS / INDEX, layout.FACTS, layout.FAILURES)]

    here, before = results(tmp_path / "here"), tasks_done(client)
    monkeypatch.setenv(cluster.ADDRESS, client.scheduler.address)
    assert results(tmp_path / "there") == here
    assert tasks_done(client) - before >= len(videos)


def test_the_workers_score_with_a_model_that_they_were_sent(client, address, videos, tmp_path):
    model, before = write_model(tmp_path / "model"), tasks_done(client)
    done = call("liptell", "predict", *videos, "--model", model, "--json", status=1)
    answers = [json.loads(line) for line in done.stdout.splitlines()]
    assert [answer["path"] for answer in answers] == videos
    assert answers[2]["error"]["code"] == "unreadable"
    assert tasks_done(client) - before >= len(videos)
    detector = liptell.load(model)
    for answer in answers[0], answers[-1]:
        assert answer["score"] == pytest.approx(detector.predict(answer["path"]).score, abs=1e-5)
    assert answers[0]["score"] != pytest.approx(answers[-1]["score"], abs=1e-4)


def test_a_crash_or_a_hang_costs_one_file_and_no_worker(client, address, talking):
    workers = client.run(os.getpid)
    crash = partial(signal.raise_signal, signal.SIGSEGV)
    crashed, hung, parent = run_all(crash, partial(hang, talking), os.getppid)
    assert (crashed.code, hung.code) == ("crashed", "timeout")
    assert client.run(os.getpid) == workers
    assert parent in workers.values()


def test_a_worker_that_cannot_see_the_videos_stops_the_run(address, videos, monkeypatch):
    monkeypatch.chdir(Path(videos[0]).parent)  # the workers are elsewhere
    with pytest.raises(LiptellError, match="needs the videos at the same paths"):
        run_all(partial(findings, Path("0.mp4")))
    assert run_all(partial(findings, Path("nowhere.mp4")))[0].code == "not_found"


def findings(path):
    return read_clip(path, SPEC).findings


def test_a_worker_with_other_code_is_refused(address, monkeypatch):
    monkeypatch.setattr(cluster, "MEDIA_LIBRARIES", ("av",))
    monkeypatch.setattr(cluster, "_edition", cluster._edition.__wrapped__)
    with pytest.raises(LiptellError, match="Install the same on both"):
        run_all(os.getpid)


def test_a_scheduler_that_does_not_answer_is_named(monkeypatch):
    address = f"tcp://127.0.0.1:{free_ports(1)[0]}"
    monkeypatch.setenv(cluster.ADDRESS, address)
    with (
        dask.config.set({"distributed.comm.timeouts.connect": "0.5s"}),
        pytest.raises(TransientError, match=f"No Dask scheduler answers.*{address}"),
    ):
        run_all(os.getpid)


def test_without_dask_the_extra_is_named(address, videos, tmp_path):
    script = "import sys; sys.modules['distributed'] = None; import liptell.__main__"
    arguments = "predict", *videos, "--model", write_model(tmp_path / "model")
    assert "its `cluster` extra" in call(sys.executable, "-c", script, *arguments, status=1).stderr
