"""The HTTP interface, on `liptell serve` itself."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from commands import call, metric, serving, until
from playwright.sync_api import expect
from samples import write_model, write_video

import liptell
from liptell.forge.demo.performance import perform
from liptell.monitoring.log import PredictionLog
from liptell.monitoring.records import Feedback, Prediction

pytestmark = pytest.mark.pipeline

LIMIT = 2_000_000


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("service")
    write_model(root / "model", cut=-50, families=("x3a",))  # it calls all that it examines fake
    write_model(root / "challenger", cut=50)
    (root / "tmp").mkdir()
    return root


@pytest.fixture(scope="module")
def client(folder):
    variables = {"LIPTELL_API_TOKEN": "secret", "LIPTELL_MAX_UPLOAD_BYTES": str(LIMIT)}
    variables |= {"LIPTELL_SHADOW_SHARE": "1", "TMPDIR": str(folder / "tmp")}
    variables |= {"LIPTELL_STATE": "state"}
    with serving("--model", "model", "--shadow", "challenger", cwd=folder, **variables) as client:
        client.headers["Authorization"] = "Bearer secret"
        yield client


def post(client, video, route="/predict", name="call.mp4"):
    content = video if isinstance(video, bytes) else video.read_bytes()
    return client.post(route, files={"video": (name, content)})


def refusal(answer):
    assert set(answer.json()) == {"path", "error"}
    assert answer.json()["error"]["message"]
    return answer.status_code, answer.json()["error"]["code"]


def liptell_log(folder, *arguments, **more):
    return call("liptell", "log", *arguments, cwd=folder, LIPTELL_STATE="state", **more)


def test_an_upload_gets_the_verdict_of_its_file_and_only_numbers_are_kept(client, folder, talking):
    answer = post(client, talking, name='Zoë "private".mp4').json()
    expected = liptell.load(folder / "model").predict(talking).model_dump()
    assert set(answer) == {"id", *expected}
    assert answer["path"].startswith("Zoë")
    assert answer["score"] == pytest.approx(expected["score"], abs=1e-3)

    logged = until(lambda: PredictionLog(str(folder / "state/log")).get(Prediction, answer["id"]))
    assert (logged.score, len(logged.embedding)) == (answer["score"], 32)
    assert logged.facts.video_codec == "h264"
    until(lambda: not any((folder / "state/uploads").iterdir()))
    kept = [path for path in (folder / "state/log").rglob("*") if path.is_file()]
    assert all(path.suffix == ".json" and "private" not in path.read_text() for path in kept)


def test_a_bad_upload_is_422_and_does_not_affect_those_beside_it(client, folder, talking):
    alone = post(client, talking).json()["score"]
    with ThreadPoolExecutor(8) as threads:
        answers = list(threads.map(lambda x: post(client, x), [talking, b"nonsense"] * 4))
    assert [each.json()["score"] for each in answers[::2]] == pytest.approx([alone] * 4, abs=1e-3)
    assert {refusal(each) for each in answers[1::2]} == {(422, "unreadable")}
    until(lambda: not any((folder / "state/uploads").iterdir()))


@pytest.mark.parametrize("header", ["", "Bearer wrong", "secret"])
@pytest.mark.parametrize("route", ["POST /predict", "POST /jobs", "POST /feedback", "GET /model"])
def test_the_token_is_required(client, header, route):
    answer = client.request(*route.split(), headers={"Authorization": header})
    assert refusal(answer) == (401, "unauthorized")


def test_an_unknown_route_or_method_gets_the_same_shape_of_error(client):
    assert refusal(client.post("/predikt")) == (404, "not_found")
    assert refusal(client.get("/predict")) == (405, "bad_request")


def test_a_url_or_path_in_place_of_a_file_is_refused_and_not_fetched(client, talking):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        for text in (f"http://127.0.0.1:{listener.getsockname()[1]}/a.mp4", str(talking)):
            for body in ({"files": {"video": (None, text)}}, {"json": {"video": text}}):
                for route in ("/predict", "/jobs"):
                    assert refusal(client.post(route, **body)) == (422, "bad_request")
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_a_body_past_the_limit_is_413_whether_or_not_it_says_so(client, talking):
    answer = post(client, bytes(LIMIT))
    assert refusal(answer) == (413, "too_large")
    kind = {"Content-Type": answer.request.headers["Content-Type"]}
    unsized = iter([answer.request.read()])
    assert refusal(client.post("/predict", content=unsized, headers=kind)) == (413, "too_large")
    assert refusal(client.post("/feedback", content=bytes(10_000))) == (413, "too_large")


def test_other_fields_are_ignored_but_two_videos_or_half_of_one_are_refused(client, talking):
    video = "video", ("a.mp4", talking.read_bytes())
    answer = client.post("/predict", files=[("note", ("n.txt", b"x")), video, ("z", (None, "y"))])
    assert answer.json()["reason"] is None
    assert refusal(client.post("/predict", files=[video, video])) == (422, "bad_request")
    kind = {"Content-Type": answer.request.headers["Content-Type"]}
    half = client.post("/predict", content=answer.request.read()[:-500], headers=kind)
    assert "cut short" in half.json()["error"]["message"]


def test_feedback_may_follow_at_once_and_deletion_takes_all(client, folder, talking):
    id_, log = post(client, talking).json()["id"], PredictionLog(str(folder / "state/log"))
    for label in ("fake", "real"):
        assert client.post("/feedback", json={"id": id_, "label": label}).is_success
    assert log.get(Feedback, id_).label == "real"
    assert refusal(client.post("/feedback", json={"id": id_, "label": "so-so"}))[0] == 422
    assert json.loads(liptell_log(folder, "list", "--feedback", "--json").stdout)["id"] == id_
    assert (
        "No video was kept" in liptell_log(folder, "approve", id_, "--speaker=a", status=1).stderr
    )

    until(lambda: list((folder / "state/log/shadows").rglob(f"{id_}*")))
    compared = json.loads(liptell_log(folder, "shadow", "--json").stdout)
    assert (compared["served"]["false_alarms"], compared["challenger"]["false_alarms"]) == (1, 0)
    assert id_ in compared["disagreements"]
    assert "1 of 1" in liptell_log(folder, "shadow").stdout

    assert client.delete(f"/predictions/{id_}").status_code == 204
    assert not list((folder / "state").rglob(f"{id_}*"))
    assert refusal(client.post("/feedback", json={"id": id_, "label": "real"}))[0] == 404
    assert refusal(client.delete(f"/predictions/{id_}")) == (404, "not_found")

    expired = f"{1_600_000_000_000:012x}{id_[12:]}"  # its video may be in the training data still
    assert client.delete(f"/predictions/{expired}").status_code == 204
    assert [each.stem for each in (folder / "state/log/deletions").rglob("*.json")] == [expired]


def test_a_job_gives_the_same_verdict_or_error(client, folder, talking):
    def finish(video):
        submitted = post(client, video, "/jobs")
        assert submitted.status_code == 202
        place = submitted.headers["Location"]
        until(lambda: client.get(place).json()["status"] in ("done", "failed"))
        return client.get(place).json()

    job = finish(talking)
    assert (job["progress"], job["verdict"]["id"]) == (1, job["id"])
    assert job["verdict"]["score"] == pytest.approx(post(client, talking).json()["score"], abs=1e-3)
    assert finish(b"nonsense")["error"]["code"] == "unreadable"
    until(lambda: not list((folder / "state/jobs").glob("*.video")))
    liptell_log(folder, "delete", job["id"])
    assert not list((folder / "state").rglob(f"{job['id']}*"))


def test_metrics_count_stages_verdicts_and_refusals(client, talking):
    names = [
        'liptell_stage_seconds_count{stage="decode"}',
        'liptell_verdicts_total{label="fake",reason="",version="0"}',
        'liptell_refusals_total{code="empty",status="422"}',
    ]
    before = [metric(client, name) for name in names]
    post(client, talking)
    post(client, b"")
    assert [metric(client, name) - x for name, x in zip(names, before, strict=True)] == [2, 1, 1]
    assert 'liptell_queue_depth{queue="requests"} 0.0' in client.get("/metrics").text
    assert client.get("/model").json()["shadow"]["family"] == "avff"


def test_schemathesis_finds_no_fault(client, tmp_path):
    # No generated file is a video, so a valid request is rightly refused.
    checks = "--checks", "all", "--exclude-checks", "positive_data_acceptance"
    document, token = f"{client.base_url}/openapi.json", "Authorization: Bearer secret"
    options = "--max-examples", 30, "--seed", 1, "--header", token
    assert (
        "6 selected"
        in call("schemathesis", "run", document, *checks, *options, cwd=tmp_path).stdout
    )


def test_the_review_page(client, page, folder, tmp_path):
    frames, sound = perform(0, 0, "", seconds=4)
    frames[:25] = [0 * frames[0]] * 25
    sound[:16000] = 0
    late = write_video(tmp_path / "<img src=x onerror=alert(1)>.mp4", frames, sound)
    page.goto(str(client.base_url))
    for token in ("wrong", "secret"):
        page.get_by_label("API token").fill(token)
        page.get_by_role("button", name="Continue").click()
        expect(page.locator("#status")).to_have_text(
            "" if token == "secret" else "That token is not accepted."
        )

    page.locator("#file").set_input_files(late)
    expect(page.locator(".label")).to_have_text("Fake")
    expect(page.locator(".name")).to_have_text(late.name)
    expect(page.locator(".stream")).to_contain_text(["Face", "Voice"])
    start = post(client, late).json()["segments"][0]["start"]
    assert start > 0.5
    page.locator(".segments button").first.click()
    assert page.locator("video").evaluate("x => x.currentTime") == pytest.approx(start, abs=0.01)
    page.get_by_role("button", name="It is real").click()
    expect(page.locator("output")).to_have_text("Recorded as real.")
    id_ = page.locator(".about").inner_text().split()[-1]
    assert PredictionLog(str(folder / "state/log")).get(Feedback, id_).label == "real"

    faceless = write_video(tmp_path / "dark.mp4", [0 * frames[0]] * 100, sound).read_bytes()
    dropped = page.evaluate_handle(
        """bytes => { const transfer = new DataTransfer();
        transfer.items.add(new File([Uint8Array.from(bytes)], "dark.mp4")); return transfer }""",
        list(faceless),
    )
    page.dispatch_event("#drop", "drop", {"dataTransfer": dropped})
    expect(page.locator(".inconclusive")).to_contain_text("because no face is in view")


def test_predict_shows_a_timeline_and_writes_the_page(page, folder, talking, tmp_path):
    odd = tmp_path / "videos" / "<script>a #1?.mp4"
    odd.parent.mkdir()
    odd.write_bytes(talking.read_bytes())
    (odd.parent / "z.mp4").write_text("404")
    command = "liptell", "predict", "videos", "--model", folder / "model", "--html"
    printed = call(*command, "out/review.html", cwd=tmp_path, status=1).stdout
    assert "face     " in printed
    assert "voice    " in printed
    page.goto((tmp_path / "out/review.html").as_uri())
    expect(page.locator(".label")).to_have_text(["Fake", "Not judged"])
    expect(page.locator(".name").first).to_have_text(f"videos/{odd.name}")
    assert until(lambda: page.locator("video").first.evaluate("x => x.duration || 0")) > 2
    assert "is not one" in call(*command, odd, cwd=tmp_path, status=1).stderr
