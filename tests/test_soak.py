"""Mixed traffic through a promotion, a rollback, a killed decoder and a flood.

SOAK_REQUESTS sets its length.
"""

import os
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from commands import metric, serving, until
from registries import register
from samples import write_video

import liptell
from liptell.forge.demo.performance import perform
from liptell.monitoring.log import PredictionLog
from liptell.monitoring.records import Prediction
from liptell.registry import promotion
from liptell.workspace.create import create_workspace

pytestmark = [pytest.mark.pipeline, pytest.mark.slow]

REQUESTS = int(os.environ.get("SOAK_REQUESTS", "200"))
CLIENTS, CAPACITY = 6, 8


def sample_videos(folder):
    frames, sound = perform(0, 0, "")
    videos = [write_video(folder / f"{i}.mp4", *perform(i, 0, "", 1 + i / 2)) for i in range(5)]
    videos += [
        write_video(folder / "other.mkv"),
        write_video(folder / "mute.mp4", frames, sound[:0]),
        write_video(folder / "dark.mp4", [0 * frames[0]] * 60, sound),
    ]
    broken = [b"", b"<html>404</html>", videos[0].read_bytes()[:2000], random.randbytes(10**5)]
    return videos, broken


def test_soak(tmp_path, monkeypatch):
    create_workspace(root := tmp_path / "w", "demo")
    monkeypatch.chdir(root)
    (tmp_path / "tmp").mkdir()
    register(root, cut=50)
    register(root, cut=-50, reasons=["held back"])
    register(root, cut=1, reasons=["held back"])
    weights = max((root / ".liptell/mlflow").rglob("*.safetensors"), key=os.path.getmtime)
    weights.write_bytes(b"damaged")
    videos, broken = sample_videos(tmp_path)
    right = {v: dict(zip(videos, liptell.load(v).predict_all(videos), strict=True)) for v in (1, 2)}

    def check(upload):
        content = upload if upload in broken else upload.read_bytes()
        answer = client.post("/predict", files={"video": content})
        body = answer.json()
        if answer.status_code == 429:
            assert (body["error"]["code"], answer.headers["Retry-After"]) == ("busy", "2")
        elif upload in broken:
            assert (answer.status_code, bool(body["error"]["message"])) == (422, True)
        else:
            expected = right[body["model"]["version"]][upload]
            assert (body["label"], body["reason"]) == (expected.label, expected.reason)
            assert body["score"] == pytest.approx(expected.score, abs=1e-3)
        return answer

    def served():
        return client.get("/model").json()

    def memory():
        return sum(p.memory_full_info().pss for p in client.process.children(recursive=True)) / 1e6

    def kill_a_decoder():
        def busy():
            processes = client.process.children(recursive=True)
            workers = [p for p in processes if "liptell.media.worker" in p.cmdline()]
            return next((p for p in workers if p.status() == "running"), None)

        until(busy).kill()

    def promote():
        promotion.promote(2, "a test")
        until(lambda: served()["model"]["version"] == 2)

    def roll_back():
        promotion.rollback()
        until(lambda: served()["model"]["version"] == 1)

    rng = random.Random(0)
    uploads = [rng.choice(broken if i % 10 == 9 else videos) for i in range(REQUESTS)]
    events = {2: promote, 4: kill_a_decoder, 6: roll_back}  # by the tenth of the traffic
    variables = {"LIPTELL_POLL_SECONDS": "0.5", "LIPTELL_MAX_REQUESTS": str(CAPACITY)}
    with serving(cwd=root, TMPDIR=str(tmp_path / "tmp"), **variables) as client:
        at_start, megabytes = set((tmp_path / "tmp").rglob("*")), []
        with ThreadPoolExecutor(CLIENTS) as threads:
            futures = [threads.submit(check, upload) for upload in uploads]
            for tenth in range(1, 11):
                futures[tenth * REQUESTS // 10 - 1].result()
                megabytes.append(round(memory()))
                events.get(tenth, lambda: None)()
        answers = [future.result() for future in futures]
        print(Counter(each.status_code for each in answers), "MB by the tenth:", megabytes)
        assert Counter(x.status_code for x in answers) == {200: 0.9 * REQUESTS, 422: 0.1 * REQUESTS}
        assert {each.json()["model"]["version"] for each in answers if each.is_success} == {1, 2}
        assert megabytes[-1] < 1.15 * megabytes[1]

        with ThreadPoolExecutor(5 * CAPACITY) as threads:
            flood = list(threads.map(check, rng.choices(videos, k=20 * CAPACITY)))
        print("Flood:", statuses := Counter(each.status_code for each in flood))
        assert set(statuses) == {200, 429}
        assert statuses[200] >= CAPACITY

        promotion.promote(3, "a test")
        assert "cannot be read" in until(lambda: served()["problem"])
        assert metric(client, "liptell_model_load_failures_total") == 1
        answers += [*flood, check(videos[0])]
        assert answers[-1].json()["model"]["version"] == 1
        assert set((tmp_path / "tmp").rglob("*")) == at_start
        assert not any((root / ".liptell/uploads").iterdir())

    ids = [each.json()["id"] for each in answers if each.is_success]
    assert sorted(ids) == [each.id for each in PredictionLog().read(Prediction)]
    assert sum(path.is_file() for path in (root / ".liptell/log").rglob("*")) == len(ids)
