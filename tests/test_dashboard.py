"""Monitoring as a user meets it: the commands, Evidently's server in a browser, and Prefect's."""

import json
import re
import subprocess
from contextlib import contextmanager, suppress

import httpx
import pandas as pd
import pytest
from commands import call, environment, serving, until
from playwright.sync_api import expect
from servers import free_ports
from traffic import predictions

from liptell.core.errors import LiptellError
from liptell.monitoring.dashboard import Dashboard
from liptell.monitoring.log import PredictionLog
from liptell.workspace.monitor import check_drift

pytestmark = pytest.mark.pipeline


@contextmanager
def running(*command, health, **extra):
    (port,) = free_ports(1)
    url, place = f"http://127.0.0.1:{port}", ["--host", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen([*map(str, command), *place], env=environment(**extra)) as server:

        def answers():
            assert server.poll() is None
            with suppress(httpx.TransportError):
                return httpx.get(url + health, trust_env=False).is_success

        try:
            until(answers, 120)
            yield url
        finally:
            server.terminate()


@pytest.fixture
def evidently(tmp_path):
    command = "evidently", "ui", "--workspace", tmp_path / "evidently"
    with running(*command, health="/api/version", EVIDENTLY_SECRET="hush") as url:
        yield url


@pytest.fixture
def prefect(tmp_path):
    settings = {"PREFECT_HOME": str(tmp_path / "prefect"), "PREFECT_SERVER_UI_ENABLED": "false"}
    with running("prefect", "server", "start", health="/api/health", **settings) as url:
        yield f"{url}/api"


def test_the_reference_is_of_all_the_videos_that_were_held_out(trained):
    reference = pd.read_parquet(trained / "reports/reference.parquet")
    splits = pd.read_parquet(trained / "artifacts/splits.parquet").query("split != 'train'")
    assert len(reference) == len(splits)
    assert reference["speaker"].nunique() == splits["speaker"].nunique()
    tested = pd.read_parquet(trained / "reports/verdicts.parquet")["score"]
    assert set(tested.round(4)) <= set(reference["score"].round(4))


def test_an_alarm_reaches_prefect_and_the_dashboard(
    trained, tmp_path, evidently, prefect, page, monkeypatch
):
    log = PredictionLog(str(tmp_path / "log"))
    for each in predictions(50, bandwidth=3500):
        log.add(each)
    monkeypatch.setenv("LIPTELL_LOG", log.address)
    monkeypatch.setenv("EVIDENTLY_URL", evidently)
    with pytest.raises(LiptellError, match="EVIDENTLY_SECRET"):
        check_drift(trained)
    monkeypatch.setenv("EVIDENTLY_SECRET", "hush")
    places = {"PREFECT_API_URL": prefect, "PREFECT_HOME": str(tmp_path / "client")}
    check = json.loads(call("liptell", "monitor", "--json", cwd=trained, **places).stdout)
    assert (check["outcome"], check["version"], check["predictions"]) == ("drift", 1, 50)

    def ask(path, query):
        return httpx.post(f"{prefect}/{path}/filter", json=query, trust_env=False).json()

    alarms = {"filter": {"event": {"name": ["liptell.drift.detected"]}}}
    (event,) = until(lambda: ask("events", alarms)["events"])
    (words,) = (each for each in event["payload"]["moved"] if "3.5 kHz or less" in each)
    artifacts = {each["key"]: each["data"] for each in ask("artifacts", {})}
    assert words in artifacts["drift-check"]
    assert json.loads(artifacts["to-label"]) == check["to_label"] != []

    page.goto(evidently)
    page.get_by_role("link", name="liptell").click()
    for series in ("bandwidth", "score", "unfamiliarity", "inconclusive"):
        expect(page.get_by_text(series, exact=True).first).to_be_visible()
    page.get_by_role("tab", name="Reports").click()
    page.get_by_role("link", name="View").click()
    expect(page.get_by_text(words).first).to_be_visible()

    def snapshots():
        project = re.search(r"projects/([^/]+)", page.url)[1]
        return httpx.get(f"{evidently}/api/projects/{project}/snapshots", trust_env=False).json()

    Dashboard(tmp_path, evidently).prune(1)
    assert len(snapshots()) == 1
    Dashboard(tmp_path, evidently).prune(0)
    assert snapshots() == []


@pytest.mark.slow
def test_the_replay_is_quiet_until_the_traffic_shifts(trained, tmp_path, evidently):
    places = {"LIPTELL_STATE": str(tmp_path), "LIPTELL_LOG": str(tmp_path / "log")}
    places |= {"EVIDENTLY_URL": evidently, "EVIDENTLY_SECRET": "hush"}
    with serving(cwd=trained, **places) as client:
        rounds = "--shift", "none", "--shift", "telephone"
        done = call("liptell", "replay", "--url", client.base_url, *rounds, cwd=trained, **places)
    normal, shifted = done.stdout.strip().split("\n\n")
    assert "No drift in" in normal
    assert "The sound's highest frequency is" in shifted
    assert "no event was sent" in done.stderr
    gone = call("liptell", "replay", "--url", client.base_url, cwd=trained, status=1)
    assert "does not answer" in gone.stderr
