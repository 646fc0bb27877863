import os
import shutil

import pytest
import torch
from commands import call
from filelock import FileLock
from playwright.sync_api import expect, sync_playwright
from samples import SHARED, write_video
from servers import s3_server
from workspaces import new_workspace

# A developer's own servers and token must never be touched by a test.
for name in list(os.environ):
    if name.startswith(
        ("MLFLOW_TRACKING", "MLFLOW_REGISTRY", "PREFECT_API", "PREFECT_HOME", "LIPTELL_", "DASK_")
    ):
        del os.environ[name]
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
# Test files run side by side, and threads that share a core are slower than one.
os.environ["OMP_NUM_THREADS"] = "1"
torch.set_num_threads(1)

# In this order, and then the short ones, so that no process is left to finish alone. `recovery`
# comes late, or it would only wait for the workspace that `pipeline` trains.
LONGEST = (
    "pipeline unattended install runtime service_limits ranks serving recovery rollout "
    "trained_gate dashboard soak"
)


@pytest.hookimpl(tryfirst=True)  # before `-m` selects
def pytest_collection_modifyitems(items):
    places = {f"test_{name}": place for place, name in enumerate(LONGEST.split())}
    items.sort(key=lambda item: places.get(item.path.stem, len(places)))
    for item in items:
        if "shared" in item.fixturenames:
            item.add_marker("recordings")


@pytest.fixture(scope="session")
def trained(tmp_path_factory, worker_id):
    """A workspace with a champion, made once for all of the test processes."""
    base = tmp_path_factory.getbasetemp()
    root = (base if worker_id == "master" else base.parent) / "a workspace"
    with FileLock(root.with_suffix(".lock")):
        if not root.exists():
            done = call("liptell", "run", cwd=new_workspace(root))
            assert "Version 1 is the champion." in done.stdout
    return root


@pytest.fixture
def copy(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "copy", ignore=shutil.ignore_patterns(".liptell"))


@pytest.fixture
def s3(tmp_path, monkeypatch):
    with s3_server(tmp_path, monkeypatch) as files:
        yield files


@pytest.fixture(scope="session", autouse=True)
def _bentos_stay_out_of_the_home_folder(tmp_path_factory):
    os.environ["BENTOML_HOME"] = str(tmp_path_factory.mktemp("bentoml"))


@pytest.fixture
def page():
    """A page in headless Chromium, which must raise no error and ask no other host."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("`chromium` is not on PATH")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        only_here = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        page = playwright.chromium.launch(executable_path=chromium, args=[only_here]).new_page()
        faults, asked = [], []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda request: asked.append(request.url))
        yield page
    assert not faults
    assert all(url.startswith(("http://127.0.0.1:", "blob:", "file:", "data:")) for url in asked)


@pytest.fixture(scope="session")
def talking(tmp_path_factory):
    """A real-labelled demo video of 2.4 s."""
    return write_video(tmp_path_factory.mktemp("videos") / "talking.mp4")


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("the real recordings are not beside this checkout")
    return SHARED
