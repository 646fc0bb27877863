import socket

import pytest
from commands import call, serving
from samples import write_model
from starlette.testclient import TestClient

import liptell
from liptell.serving.app import Scorer, create_app

pytestmark = pytest.mark.pipeline

AUTHORIZED = {"Authorization": "Bearer secret"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("service")
    write_model(root / "model")
    (root / "tmp").mkdir()
    return root


@pytest.fixture(scope="module")
def client(folder):
    with serving(
        "--model", "model", cwd=folder, LIPTELL_API_TOKEN="secret", TMPDIR=str(folder / "tmp")
    ) as client:
        yield client


def test_an_upload_gets_the_verdict_of_its_file_and_is_not_kept(client, folder, talking):
    answer = client.post(
        "/predict", files={"video": ("call.mp4", talking.read_bytes())}, headers=AUTHORIZED
    )
    expected = liptell.load(folder / "model").predict(talking)
    assert answer.json()["path"] == "call.mp4"
    assert answer.json()["score"] == pytest.approx(expected.score, abs=1e-3)
    assert not list((folder / "tmp").glob("liptell-upload-*"))


def test_an_unreadable_upload_is_422(client):
    answer = client.post("/predict", files={"video": ("a.mp4", b"nonsense")}, headers=AUTHORIZED)
    assert (answer.status_code, answer.json()["error"]["code"]) == (422, "unreadable")


@pytest.mark.parametrize("header", ["", "Bearer wrong", "secret"])
def test_the_token_is_required(client, header):
    answer = client.post("/predict", files={"video": b"x"}, headers={"Authorization": header})
    assert (answer.status_code, answer.json()["error"]["code"]) == (401, "unauthorized")


def test_a_url_or_path_in_place_of_a_file_is_refused_and_not_fetched(client, talking):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        for text in (f"http://127.0.0.1:{listener.getsockname()[1]}/a.mp4", str(talking)):
            for body in ({"files": {"video": (None, text)}}, {"json": {"video": text}}):
                assert client.post("/predict", headers=AUTHORIZED, **body).status_code == 422
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_other_addresses_need_a_token(folder):
    assert (
        "LIPTELL_API_TOKEN"
        in call("liptell", "serve", "--host", "0.0.0.0", cwd=folder, status=1).stderr
    )
    # In process: this client opens no socket, and only tells the app which address it came in on.
    outside = TestClient(create_app(Scorer), base_url="http://service.example")
    assert outside.post("/predict", files={"video": b"x"}).status_code == 401


def test_an_upload_past_the_limit_is_413():
    client = TestClient(create_app(Scorer, max_upload_bytes=1000), base_url="http://127.0.0.1")
    answer = client.post("/predict", files={"video": bytes(2000)})
    assert (answer.status_code, answer.json()["error"]["code"]) == (413, "too_large")
    unsized = iter([answer.request.read()])
    kind = {"Content-Type": answer.request.headers["Content-Type"]}
    assert client.post("/predict", content=unsized, headers=kind).status_code == 413
