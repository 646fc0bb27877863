"""Building a Bento, and deploying it with a command that really starts it."""

import json
import os
import subprocess
import sys
import tarfile
from contextlib import suppress

import httpx
import psutil
import pytest
from commands import call, until
from registries import register
from servers import free_ports
from workspaces import edit

from liptell.core.errors import LiptellError
from liptell.registry.versions import Registry
from liptell.workspace import rollout
from liptell.workspace.create import create_workspace

pytestmark = [pytest.mark.pipeline, pytest.mark.slow]

DEPLOY = """
import os, pathlib, subprocess, sys, psutil
memo = pathlib.Path("pid")
if memo.exists():
    old = psutil.Process(int(memo.read_text()))
    workers = old.children()
    old.terminate()
    psutil.wait_procs([old, *workers], 10)
    memo.unlink()
if os.environ["LIPTELL_VERSION"] == "2":
    sys.exit("no room in the cluster")
command = ["bentoml", "serve", os.environ["LIPTELL_BENTO"], "--port", sys.argv[1]]
wrong = os.environ | {"LIPTELL_MODEL": "2", "LIPTELL_STATE": os.path.abspath("state")}
memo.write_text(str(subprocess.Popen(command, env=wrong, cwd="/").pid))
"""


@pytest.fixture
def root(tmp_path, monkeypatch):
    create_workspace(root := tmp_path / "w", "demo")
    monkeypatch.chdir(root)
    monkeypatch.setenv("BENTOML_HOME", str(tmp_path / "bentoml"))
    register(root, cut=1)
    yield root
    with suppress(FileNotFoundError):
        psutil.Process(int((root / "pid").read_text())).terminate()


def test_a_bento_holds_the_model_and_the_service_alone_and_goes_to_s3(root, s3, tmp_path):
    for secret in (".env", "data/video.mp4", "bentos/detector/notes.txt"):
        (root / secret).write_text("private")
    tag = call("liptell", "build", "--gpu", "--export", "s3://videos/bentos").stdout.strip()
    assert tag.startswith("liptell:v1-gpu-")
    s3.get_file(f"videos/bentos/{tag.replace(':', '-')}.bento", str(tmp_path / "copy"))
    with tarfile.open(tmp_path / "copy") as bento:
        names = [os.path.normpath(name).split("/") for name in bento.getnames()]
        pins = bento.extractfile("./env/python/requirements.txt").read().decode()
        dockerfile = bento.extractfile("./env/docker/Dockerfile").read().decode()
    assert f"FROM python:3.{sys.version_info.minor}-slim" in dockerfile
    packed = {name[1] for name in names if name[0] == "src" and name[1:]}
    assert packed == {"bentofile.yaml", "liptell", "model", "needs-gpu", "service.py"}
    assert "nvidia-cublas==" in pins
    assert not any(name in pins for name in ("dvc", "mlflow", "prefect", "pandas", "evidently"))
    refused = call("bentoml", "serve", tag, status=1, CUDA_VISIBLE_DEVICES="")
    assert "A GPU was asked for" in refused.stderr


def test_a_bento_that_does_not_start_is_not_kept(root, tmp_path):
    edit(
        root / "bentos/detector/service.py",
        {"create_app(settings)": "create_app(settings.model_copy(update={'model': './absent'}))"},
    )
    assert "The Bento stopped" in call("liptell", "build", status=1, tracebacks=True).stderr
    assert not list((tmp_path / "bentoml/bentos").glob("liptell/v1*"))


def test_a_deployment_that_fails_is_rolled_back(root, tmp_path):
    (port,) = free_ports(1)
    (root / "deploy.py").write_text(DEPLOY)
    command, url = json.dumps([sys.executable, "deploy.py", str(port)]), f"http://127.0.0.1:{port}"
    edit(root / "params.yaml", {"command: null": f"command: {command}", "url: null": f"url: {url}"})
    rollout.deploy(root, 1)
    first = (root / "pid").read_text()
    call("liptell", "deploy")
    assert (root / "pid").read_text() == first  # it was there already
    (pins,) = (tmp_path / "bentoml").glob("bentos/liptell/v1-cpu-*/env/python/requirements.txt")
    assert "nvidia-cublas" not in pins.read_text()

    register(root, cut=2)
    with pytest.raises(LiptellError, match=r"version 2 failed(.|\n)*Version 1 is the champion"):
        rollout.deploy(root, 2)
    assert Registry().champion().version == 1
    assert httpx.get(f"{url}/model").json()["model"]["version"] == 1


def test_a_command_that_takes_too_long_ends_with_all_that_it_started(tmp_path):
    with pytest.raises(subprocess.TimeoutExpired):
        rollout._call(
            ["sh", "-c", "sleep 600 & echo $! > pid; wait"], tmp_path, dict(os.environ), 1
        )
    pid = int((tmp_path / "pid").read_text())
    until(lambda: not psutil.pid_exists(pid) or psutil.Process(pid).status() == "zombie")
