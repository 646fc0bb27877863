"""Retraining with no one there, on real Prefect, MLflow, Evidently, BentoML and S3 servers."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
import uuid
from contextlib import contextmanager, suppress

import httpx
import psutil
import pytest
from commands import call, environment, until
from samples import write_batch
from servers import failing_link, free_ports, webhook
from workspaces import commit, edit, tiny_workspace

import liptell
from liptell.forge.demo.performance import perform
from liptell.media.encode import write_mp4
from liptell.registry import candidates, promotion
from liptell.registry.versions import Registry
from liptell.workspace.create import create_workspace
from liptell.workspace.remote import recipes

pytestmark = [pytest.mark.pipeline, pytest.mark.slow]

SERVERS = ("prefect", "mlflow", "evidently", "service")
EAGER = {"PREFECT_WORKER_QUERY_SECONDS": "1", "LIPTELL_POLL_SECONDS": "1"}
LONG = 300


@pytest.fixture(scope="module")
def reproduced(tmp_path_factory):
    root = tiny_workspace(tmp_path_factory.mktemp("tiny") / "a workspace")
    call("dvc", "repro", cwd=root)
    return root


@pytest.fixture
def root(reproduced, tmp_path, monkeypatch):
    """Its pipeline has run and its registry is empty. No schedule fires in a test."""
    root = shutil.copytree(reproduced, tmp_path / "w w", ignore=shutil.ignore_patterns(".liptell"))
    edit(root / "prefect.yaml", {"timezone: UTC": "timezone: UTC\n        active: false"})
    commit(root)
    monkeypatch.chdir(root)
    return root


class Up:
    """A running `liptell up`."""

    def __init__(self, process, mark, lines):
        self.process, self.mark, self.lines = process, mark, lines
        self.urls = urls = {line[0].lower(): line[1].removesuffix("/api") for line in lines}
        self.api = httpx.Client(base_url=f"{urls['prefect']}/api", timeout=60, trust_env=False)
        self.seen = set()

    def processes(self):
        """All that it started, by a variable that they inherit."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                found += [process] * (process.environ().get("TEST_MARK") == self.mark)
        return found

    def post(self, path, **body):
        """Its database may be busy, and then Prefect's own client asks again too."""
        while (answer := self.api.post(path, json=body)).status_code == 503:
            time.sleep(0.2)
        return answer.raise_for_status().json()

    def start(self, flow, **parameters):
        deployment = self.api.get(f"/deployments/name/{flow}/liptell").json()["id"]
        return self.post(f"/deployments/{deployment}/create_flow_run", parameters=parameters)["id"]

    def next_outcome(self):
        """The state and the summary of the next retraining to end."""

        def ended():
            assert self.process.poll() is None
            runs = self.post("/flow_runs/filter", flows={"name": {"any_": ["retrain"]}})
            over = "COMPLETED", "FAILED", "CANCELLED", "CRASHED"
            return [r for r in runs if r["state_type"] in over and r["id"] not in self.seen]

        (run,) = until(ended, LONG, pause=1)
        self.seen.add(run["id"])
        made = self.post("/artifacts/filter", flow_runs={"id": {"any_": [run["id"]]}})
        return run["state_name"], "".join(artifact["data"] for artifact in made)

    def served(self):
        with suppress(httpx.TransportError):
            return httpx.get(f"{self.urls['service']}/model").json().get("model", {}).get("version")
        return None


@contextmanager
def up(root, ports, **variables):
    mark = str(uuid.uuid4())
    command = ["liptell", "up", *(f"--{name}-port={port}" for name, port in ports.items())]
    env = environment(TEST_MARK=mark, **EAGER, **variables)
    with subprocess.Popen(command, cwd=root, env=env, stdout=subprocess.PIPE, text=True) as process:
        try:
            lines = [process.stdout.readline().split() for _ in SERVERS]
            assert all(lines), "it did not start"
            yield Up(process, mark, lines)
        finally:
            process.terminate()


def test_drift_and_new_labels_lead_to_a_new_champion_and_a_rollback_undoes_it(root, tmp_path):
    edit(root / "params.yaml", {"min_window: 40": "min_window: 20"})
    edit(root / "prefect.yaml", {"cooldown_hours: 6": "cooldown_hours: 0"})
    commit(root)
    head = call("git", "rev-parse", "HEAD").stdout
    (inbox := tmp_path / "inbox").mkdir()
    ports = dict(zip(SERVERS, free_ports(4), strict=True))
    variables = {"LIPTELL_INBOX": str(inbox), "LIPTELL_KEEP_VIDEOS": "true"}
    with webhook() as (url, told), up(root, ports, LIPTELL_WEBHOOK_URL=url, **variables) as site:
        assert site.lines[0] == ["Prefect", f"http://127.0.0.1:{ports['prefect']}"]
        assert site.served() is None
        for origin, status in {"a.example": 400, f"localhost:{ports['prefect']}": 200}.items():
            asking = {"Origin": f"http://{origin}", "Access-Control-Request-Method": "POST"}
            answer = httpx.options(f"{site.lines[0][1]}/api/deployments/", headers=asking)
            assert answer.status_code == status
        create_workspace(other := tmp_path / "other", "demo")
        theirs = dict.fromkeys(("MLFLOW_TRACKING_URI", "EVIDENTLY_URL", "LIPTELL_URL"), url)
        api = f"{site.lines[0][1]}/api"
        done = call("liptell", "up", cwd=other, status=1, PREFECT_API_URL=api, **theirs)
        assert f"retrain/liptell belongs to the workspace at {root}" in done.stderr
        site.start("retrain")
        assert site.next_outcome()[0] == "Promoted"
        until(lambda: site.served() == 1, LONG, pause=1)

        # Drift alone retrains nothing.
        replayed = call("liptell", "replay", "--shift", "muted", LIPTELL_WEBHOOK_URL=url)
        assert "Drift in 20 new predictions" in replayed.stdout
        assert site.next_outcome()[0] == "Unchanged"

        write_batch(inbox / "monday", [500, 501])
        write_mp4(video := tmp_path / "call.mp4", *perform(502, 0, ""))
        with httpx.Client(base_url=site.urls["service"], timeout=60) as service:
            id_ = service.post("/predict", files={"video": video.read_bytes()}).json()["id"]
            until(lambda: service.post("/feedback", json={"id": id_, "label": "real"}).is_success)
        call("liptell", "log", "approve", id_, "--speaker", "caller")
        site.start("retrain", cooldown_hours=1)
        outcome, summary = site.next_outcome()
        assert outcome == "CoolingDown"
        assert "inbox/monday: 4" in summary
        assert "feedback: 1" in summary

        call("liptell", "replay", "--shift", "muted", "--no-check")
        site.start("monitor")
        outcome, summary = site.next_outcome()
        assert outcome == "Promoted", summary
        assert "| 2 | passed |" in summary
        assert json.loads((root / "reports/preprocess.json").read_text())["videos"] == 65
        assert Registry().get(2).compared_with == 1
        until(lambda: site.served() == 2, pause=1)
        answer = httpx.post(f"{site.urls['service']}/predict", files={"video": video.read_bytes()})
        assert answer.json()["model"]["version"] == 2

        call("liptell", "models", "rollback")
        until(lambda: site.served() == 1, pause=1)
        assert "Version 2 is registered but is not the champion" in call("liptell", "run").stdout

        models = httpx.get(f"{site.urls['mlflow']}/api/2.0/mlflow/registered-models/search").json()
        assert models["registered_models"][0]["aliases"] == [{"alias": "champion", "version": "1"}]
        (project,) = httpx.get(f"{site.urls['evidently']}/api/projects").json()
        assert httpx.get(f"{site.urls['evidently']}/api/projects/{project['id']}/snapshots").json()
        found = json.loads(call("liptell", "doctor", "--json").stdout)
        assert {each["check"] for each in found if each["status"] == "ok"} >= {
            *("workspace", "registry", "prefect", "evidently", "service")
        }
        listening = [c for p in site.processes() for c in p.net_connections() if not c.raddr]
        assert {connection.laddr.ip for connection in listening} == {"127.0.0.1"}

    assert (site.process.returncode, site.processes()) == (0, [])
    assert [(each["outcome"], each["version"]) for each in told] == [
        *(("Promoted", 1), ("Drift", 1), ("Drift", 1), ("Promoted", 2))
    ]
    assert "Drift in 20 new predictions" in told[1]["text"]
    assert call("git", "rev-parse", "HEAD").stdout == head
    assert not any("hush" in log.read_text() for log in root.glob(".liptell/logs/*"))


@contextmanager
def prefect_server(home):
    (port,) = free_ports(1)
    command = ["prefect", "server", "start", "--port", str(port), "--no-ui"]
    url = f"http://127.0.0.1:{port}/api"

    def answers():
        with suppress(httpx.TransportError):
            return httpx.get(f"{url}/health").is_success

    with subprocess.Popen(command, env=environment(PREFECT_HOME=str(home))) as server:
        try:
            until(answers, LONG, pause=1)
            yield url
        finally:
            server.terminate()


def test_on_a_teams_server_a_fault_is_retried_and_a_cancelled_run_stops_training(root, tmp_path):
    edit(root / "params.yaml", {"epochs: 2\n": "epochs: 100000\n"})
    commit(root)
    with prefect_server(tmp_path / "prefect") as url:
        # `up` only shows these two addresses.
        team = dict.fromkeys(("PREFECT_API_URL", "EVIDENTLY_URL", "LIPTELL_URL"), url)
        team |= {"MLFLOW_TRACKING_URI": f"sqlite:///{tmp_path}/team.db"}
        inbox = tmp_path / "unmounted"
        with up(root, {}, LIPTELL_INBOX=str(inbox), **team) as site:

            def training():
                with suppress(psutil.Error):
                    return [p for p in site.processes() if "finetune" in p.cmdline()]

            run, log = site.start("retrain"), root / ".liptell/logs/worker.log"
            until(lambda: "Retry 1/3" in log.read_text(), LONG, pause=1)
            inbox.mkdir()
            until(training, LONG, pause=1)

            site.start("retrain")
            assert site.next_outcome() == ("Cancelled", "")
            assert "Another run is under way" in call("liptell", "run", status=1).stderr
            site.seen |= {each["id"] for each in site.post("/flow_runs/filter")} - {run}
            assert training()

            site.post(f"/flow_runs/{run}/set_state", state={"type": "CANCELLING"})
            assert site.next_outcome()[0] == "Cancelled"
            until(lambda: training() == [], pause=1)

            site.process.kill()
            until(lambda: not site.processes(), pause=1)


KILLED_RUN = """
import os, signal
from mlflow import MlflowClient
from liptell.cli.app import main

move = MlflowClient.set_registered_model_alias
MlflowClient.set_registered_model_alias = lambda *a: (move(*a), os.killpg(0, signal.SIGKILL))
os.setsid()
main()
"""


def stages_run(root, *options):
    return set(re.findall(r"Running stage '(.+)'", call("dvc", "repro", *options, cwd=root).stdout))


def test_a_version_outlasts_a_kill_and_an_outage_and_is_reproduced_from_s3(root, s3, tmp_path):
    call("dvc", "remote", "add", "--default", "store", "s3://videos/dvc")
    commit(root)
    promotion.offer(candidates.register(root, [], None))
    edit(root / "params.yaml", {"min_videos: 1000": "min_videos: 999", "auc: 0\n": "auc: 0.01\n"})
    write_batch(tmp_path / "inbox/monday", [500])

    call(sys.executable, "-c", KILLED_RUN, "run", status=-signal.SIGKILL)
    assert liptell.load().info.version == 2
    with failing_link(os.environ["AWS_ENDPOINT_URL"], 2_000_000) as link:
        done = call("liptell", "run", status=1, AWS_ENDPOINT_URL=link, AWS_MAX_ATTEMPTS="1")
    assert "Version 2 could not be pushed" in done.stderr
    # Whether the server keeps the stump of an upload is a matter of timing, so here is one.
    s3.pipe(s3.find("videos/dvc/files")[0], b"")
    assert not recipes(root)
    assert "Version 2 is the champion." in call("liptell", "run").stdout
    first, second = Registry().versions()
    assert (second.aliases, second.compared_with) == (["champion"], 1)
    assert (second.promotion.previous, second.promotion.done) == (1, True)
    assert recipes(root) == [f"1-{first.run_id}", f"2-{second.run_id}"]

    # Nothing of version 2 was committed, and its workspace, cache and registry are gone.
    call("git", "clone", root, clone := tmp_path / "clone")
    params, weights = (root / "params.yaml").read_text(), "artifacts/model/weights.safetensors"
    made = (root / weights).read_bytes()
    os.chdir(clone)
    shutil.rmtree(root)
    assert "That has: 1-" in call("liptell", "models", "restore", "--out", "../x", status=1).stderr
    call("liptell", "models", "restore", 2, "--out", again := tmp_path / "again")
    assert (again / "params.yaml").read_text() == params

    # Nor is today's code that of the version.
    today = shutil.copytree(liptell.__path__[0], tmp_path / "today/liptell")
    edit(today / "media/track.py", {"SAME_FACE = ": "SAME_FACE = 0.1 + "})
    shards = set(again.glob("artifacts/clips/*.safetensors"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(today.parent))
        assert stages_run(again) == {"plan"}
    assert {"preprocess", "finetune@x3a", "evaluate"} <= stages_run(again, "--force", "evaluate")
    assert json.loads((again / "reports/evaluation.json").read_text()) == second.evaluation
    assert (again / weights).read_bytes() == made

    # A store that was pulled goes on from where it was.
    call("liptell", "data", "add", tmp_path / "inbox/monday", cwd=again)
    stages_run(again, "preprocess")
    (new,) = set(again.glob("artifacts/clips/*.safetensors")) - shards
    assert len(json.loads(new.with_suffix(".json").read_text())["digests"]) == 2
    assert all(shard.exists() for shard in shards)
