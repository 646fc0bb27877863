"""What the service does when it is open, full, slow, cut off or killed."""

import os
import signal
import socket
import time
from contextlib import contextmanager

import psutil
import pytest
from commands import call, metric, serving, until
from samples import ROOT, write_model, write_video
from starlette.testclient import TestClient

from liptell.forge.demo.performance import perform
from liptell.monitoring.log import PredictionLog
from liptell.monitoring.records import Prediction
from liptell.serving import uploads
from liptell.serving.app import create_app
from liptell.serving.settings import Settings

pytestmark = pytest.mark.pipeline


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return write_model(tmp_path_factory.mktemp("limits") / "model")


@pytest.fixture(scope="module")
def long_video(tmp_path_factory):
    """Two minutes, which take seconds to judge."""
    frames, sound = perform(0, 0, "")
    path = tmp_path_factory.mktemp("long") / "long.mp4"
    return write_video(path, frames * 50, sound[None].repeat(50, 0).ravel()).read_bytes()


@contextmanager
def in_process(model, monkeypatch, state, **settings):
    """This client opens no socket, and only tells the app which address it came in on."""
    monkeypatch.setenv("LIPTELL_STATE", str(state))
    app = create_app(Settings(model=str(model), **settings))
    with TestClient(app, base_url="http://127.0.0.1") as client:
        yield client


def decoders(root=None):
    children = psutil.Process(root).children(recursive=True)
    return [p for p in children if p.status() != "zombie" and "liptell.media.worker" in p.cmdline()]


@pytest.mark.parametrize("through", ["liptell", "bentoml"])
def test_it_does_not_start_open_to_others_or_without_the_gpu_it_was_promised(through, tmp_path):
    folder = ["--working-dir", ROOT / "bentos/detector"] if through == "bentoml" else []
    command = through, "serve", *folder
    state = {"BENTOML_HOME": str(tmp_path), "CUDA_VISIBLE_DEVICES": ""}
    opened = call(
        *command, "--host", "0.0.0.0", cwd=tmp_path, status=1, LIPTELL_API_TOKEN="\n", **state
    )
    assert "Set LIPTELL_API_TOKEN" in opened.stderr
    assert "torch finds none" in call(*command, status=1, LIPTELL_GPU="1", **state).stderr


def test_without_a_token_only_this_machine_and_its_own_page_are_answered(model):
    app = create_app(Settings(model=str(model)))
    outside, local = (TestClient(app, base_url=f"http://{x}") for x in ("a.example", "127.0.0.1"))
    for route in ("/", "/metrics", "/model"):
        assert outside.get(route, headers={"Host": "localhost"}).status_code == 401
        assert local.get(route, headers={"Host": "a.example"}).status_code == 401
    assert local.post("/predict", headers={"Origin": "http://a.example"}).status_code == 403
    assert local.get("/", headers={"Origin": "http://127.0.0.1"}).is_success


def test_timed_out_work_stops(model, long_video, monkeypatch, tmp_path):
    others = decoders()
    with in_process(model, monkeypatch, tmp_path, timeout_seconds=0.2) as client:
        before = [each for each in decoders() if each not in others]
        answer = client.post("/predict", files={"video": long_video})
        assert (answer.status_code, answer.json()["error"]["code"]) == (504, "timeout")
        assert [each.is_running() for each in before].count(False) == 1
        assert not any((tmp_path / "uploads").iterdir())
    assert not PredictionLog().read(Prediction)


def test_a_log_that_is_down_delays_no_answer_and_loses_nothing(
    model, talking, monkeypatch, tmp_path
):
    (tmp_path / "log").write_text("in the way")
    with in_process(model, monkeypatch, tmp_path, keep_videos=True) as client:
        id_ = client.post("/predict", files={"video": talking.read_bytes()}).json()["id"]
        time.sleep(0.2)
        assert metric(client, 'liptell_queue_depth{queue="log"}') == 1
        (tmp_path / "log").unlink()
        assert client.post("/feedback", json={"id": id_, "label": "fake"}).is_success
    assert [each.id for each in PredictionLog().read(Prediction)] == [id_]
    call("liptell", "log", "video", id_, "--out", tmp_path / "kept.mp4")
    assert (tmp_path / "kept.mp4").read_bytes() == talking.read_bytes()
    call("liptell", "log", "approve", id_, "--speaker", "ann")
    assert "feedback: fake, approved" in call("liptell", "log", "list").stdout


async def stalled(app):
    sent, first = [], [{"type": "http.request", "body": b"--x\r\n", "more_body": True}]

    async def receive():
        return first.pop() if first else await uploads.asyncio.Event().wait()

    async def send(message):
        sent.append(message)

    headers = [(b"host", b"127.0.0.1"), (b"content-type", b"multipart/form-data; boundary=x")]
    scope = {"type": "http", "method": "POST", "path": "/predict", "query_string": b""}
    await app(scope | {"headers": headers, "server": ("127.0.0.1", 80)}, receive, send)
    return sent[0]["status"]


def test_a_stalled_upload_gives_up_its_place(model, monkeypatch, tmp_path):
    monkeypatch.setattr(uploads, "PATIENCE_SECONDS", 0.2)
    with in_process(model, monkeypatch, tmp_path) as client:
        assert client.portal.call(stalled, client.app) == 408
        assert metric(client, 'liptell_queue_depth{queue="requests"}') == 0
    assert not any((tmp_path / "uploads").iterdir())


def test_jobs_outlast_a_kill_and_block_no_request(model, talking, long_video, tmp_path):
    variables = {"LIPTELL_STATE": str(tmp_path), "LIPTELL_MAX_JOBS": "2"}
    short = {"video": talking.read_bytes()}
    with serving("--model", model, cwd=tmp_path, **variables) as client:
        request = client.build_request("POST", "/predict", files={"video": long_video})
        head = "".join(f"{name}: {value}\r\n" for name, value in request.headers.items())
        with socket.create_connection(("127.0.0.1", client.base_url.port)) as caller:
            caller.sendall(f"POST /predict HTTP/1.1\r\n{head}\r\n".encode() + request.read())
            until(lambda: metric(client, 'liptell_stage_seconds_count{stage="queue"}'))
        until(lambda: metric(client, 'liptell_refusals_total{code="disconnected",status="499"}'))

        deleted, kept = (client.post("/jobs", files={"video": long_video}).json() for _ in range(2))
        assert client.post("/jobs", files=short).status_code == 429
        until(lambda: client.get(f"/jobs/{deleted['id']}").json()["progress"])
        assert client.delete(f"/predictions/{deleted['id']}").status_code == 204
        until(lambda: client.get(f"/jobs/{kept['id']}").json()["progress"])
        answered = client.post("/predict", files=short).json()["id"]
        until(lambda: PredictionLog(str(tmp_path / "log")).get(Prediction, answered))
        assert client.get(f"/jobs/{kept['id']}").json()["status"] == "running"
        for process in (client.process, *client.process.children(recursive=True)):
            process.send_signal(signal.SIGKILL)

    (tmp_path / "uploads" / "left").write_bytes(b"by a request that was under way")
    os.utime(tmp_path / "uploads" / "left", (0, 0))
    for kind in ("json", "video"):  # a damaged job, ahead of the other
        (tmp_path / "jobs" / f"{0:032}.{kind}").touch()
    with serving("--model", model, cwd=tmp_path, **variables) as client:
        until(lambda: client.get(f"/jobs/{kept['id']}").json()["status"] == "done", seconds=120)
        job = client.get(f"/jobs/{kept['id']}").json()
    assert (job["attempts"], job["verdict"]["duration"]) == (2, pytest.approx(120, abs=0.1))
    logged = PredictionLog(str(tmp_path / "log")).read(Prediction)
    assert [each.id for each in logged] == [kept["id"], answered]
    assert [*(tmp_path / "uploads").iterdir(), *(tmp_path / "jobs").glob("*.video")] == []
