"""The parts of running unattended that need no training."""

import json
import os
import socket
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest
from commands import call, until
from servers import webhook
from workspaces import commit, edit

from liptell.core.errors import LiptellError
from liptell.workspace import processes
from liptell.workspace.create import create_workspace
from liptell.workspace.flow import may_pass
from liptell.workspace.pipeline import reproduce
from liptell.workspace.tether import tethered
from liptell.workspace.webhook import notify


@pytest.fixture
def root(tmp_path):
    create_workspace(tmp_path / "w", "demo")
    edit(tmp_path / "w/params.yaml", {"\nseed: 0": "\nseed: 1"})
    commit(tmp_path / "w")
    (tmp_path / "w/.liptell").mkdir()
    return tmp_path / "w"


def test_a_killed_run_takes_with_it_an_orphan_and_a_process_in_its_own_session():
    say = 'os.write(1, f"{os.getpid()}\\n".encode())'  # in one piece, since both share the pipe
    sleep = f"{sys.executable} -c 'import os, time; %s {say}; time.sleep(120)'"
    stage = f"({sleep % ''} &); {sleep % 'os.setsid();'}"
    code = "import sys; from liptell.workspace.tether import tethered\n"
    code += "with tethered(['sh', '-c', sys.argv[1]]) as process: process.wait()"
    with subprocess.Popen([sys.executable, "-c", code, stage], stdout=subprocess.PIPE) as run:
        sleepers = [psutil.Process(int(run.stdout.readline())) for _ in range(2)]
        run.kill()
    until(lambda: not any(p.is_running() and p.status() != psutil.STATUS_ZOMBIE for p in sleepers))


def test_an_interrupted_block_waits_for_a_server_that_is_slow_to_stop():
    server = "import os, signal, time; signal.signal(signal.SIGTERM, signal.SIG_IGN)\n"
    server += "print(os.getpid(), flush=True); time.sleep(1)"
    slow = tethered([sys.executable, "-c", server], stdout=subprocess.PIPE)
    with suppress(KeyboardInterrupt), slow as tether:
        pid = int(tether.stdout.readline())
        raise KeyboardInterrupt
    assert not psutil.pid_exists(pid)


def test_a_refusal_is_not_worth_retrying_and_a_stage_that_died_is(root):
    edit(root / "params.yaml", {"  min_auc:": "  min_acu:"})
    with pytest.raises(LiptellError, match="stage plan failed") as refusal:
        reproduce(root, "plan", print)
    assert not may_pass(refusal.value)
    assert "gate.min_acu: unknown key" in refusal.value.__notes__[0]

    edit(root / "dvc.yaml", {"cmd: liptell stage plan": "cmd: echo dying; kill -9 $$"})
    with pytest.raises(LiptellError, match="stage plan failed") as fault:
        reproduce(root, "plan", print)
    assert may_pass(fault.value)
    assert "\ndying" in fault.value.__notes__[0]


def test_the_webhook_gets_text_as_text_and_no_error_shows_its_address(monkeypatch):
    with webhook(500) as (url, messages):
        for address in (url, f"{url} x", "file:///hush"):
            monkeypatch.setenv("LIPTELL_WEBHOOK_URL", address)
            with pytest.raises(LiptellError, match=r"(?i)webhook") as caught:
                notify("<!channel>", outcome="Failed")
            assert "hush" not in str(caught.value)
    assert messages == [{"text": "&lt;!channel&gt;", "outcome": "Failed"}]


def test_a_servers_log_is_rotated_while_it_writes(tmp_path, monkeypatch):
    monkeypatch.setattr(processes, "MAX_LOG_BYTES", 100)
    log = tmp_path / processes.LOGS / "chatty.log"
    script = "seq 100; until [ -e go ]; do sleep 0.02; done; echo more; exec sleep 60"
    with processes.Processes(tmp_path) as running:
        running.start("Chatty", "sh", "-c", script)
        running.wait_until(log.with_suffix(".log.1").exists, 0.02)
        (tmp_path / "go").touch()
        running.wait_until(log.read_text, 0.02)
    assert (log.read_text(), log.with_suffix(".log.1").read_text().split()[-1]) == ("more\n", "100")


def test_up_names_a_port_that_is_taken(root):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = call("liptell", "up", "--prefect-port", port, cwd=root, status=1)
    assert f"Prefect cannot have port {port}" in done.stderr
    assert "PREFECT_API_URL" in done.stderr


def doctor(root, status, **variables):
    done = call("liptell", "doctor", "--json", cwd=root, status=status, **variables)
    assert "hush" not in done.stdout + done.stderr
    return {each["check"]: each for each in json.loads(done.stdout)}


def test_doctor_finds_no_error_in_a_new_workspace_or_outside_one(root, tmp_path):
    found = doctor(root, 0)
    assert {found[name]["status"] for name in ("extras", "workspace", "params", "log")} == {"ok"}
    assert {found[name]["status"] for name in ("remote", "prefect", "service", "dask")} == {"off"}
    assert "liptell run" in found["registry"]["fix"]
    assert "liptell init" in call("liptell", "doctor", cwd=tmp_path).stdout


@pytest.mark.pipeline
def test_doctor_names_each_fault_with_its_fix_and_shows_no_secret(root, s3):
    call("dvc", "remote", "add", "--default", "store", "s3://absent/dvc", cwd=root)
    call("dvc", "remote", "modify", "store", "access_key_id", "dummy", cwd=root)
    call("dvc", "remote", "modify", "store", "secret_access_key", "dummy", cwd=root)
    edit(root / "params.yaml", {"other_nodes: []": "other_nodes: ['false']"})
    edit(root / "params.yaml", {"address: null": "address: 127.0.0.1:29500"})
    with socket.socket() as deaf:  # bound, so no one else can have it, and not listening
        deaf.bind(("127.0.0.1", 0))
        nowhere = f"127.0.0.1:{deaf.getsockname()[1]}"
        servers = "PREFECT_API_URL", "MLFLOW_TRACKING_URI", "EVIDENTLY_URL", "LIPTELL_URL"
        found = doctor(
            root,
            1,
            **dict.fromkeys(servers, f"http://user:hush@{nowhere}"),
            DASK_SCHEDULER_ADDRESS=f"tcp://{nowhere}",
            MLFLOW_DEFAULT_ARTIFACT_ROOT="s3://videos/mlflow",
            LIPTELL_LOG="s3://absent/log",
            LIPTELL_INBOX=os.fspath(root / "absent"),
            LIPTELL_WEBHOOK_URL="hush",
        )
    errors = {name for name, each in found.items() if each["status"] == "error" and each["fix"]}
    assert errors - {"disk"} == {
        *("secrets", "torchrun", "remote", "registry", "inbox", "log"),
        *("prefect", "evidently", "service", "dask", "webhook"),
    }
    assert "no bucket 'absent'" in found["remote"]["detail"]
    assert ".dvc/config, params.yaml" in found["workspace"]["detail"]
    assert found["artifacts"]["status"] == "ok"
