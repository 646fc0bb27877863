"""What the wheel holds. test_install.py installs it."""

import shutil
from importlib.metadata import distributions
from zipfile import Path as Zipped
from zipfile import ZipFile

import pytest
from commands import call
from hatchling.builders.wheel import WheelBuilder
from packaging.specifiers import SpecifierSet
from samples import ROOT

from liptell.workspace.create import TEMPLATE_FILES

LITTER = (
    "src/liptell/__pycache__/bundle.cpython-314.pyc",
    "src/liptell/.env",
    "bentos/detector/notes.txt",
    "data/videos/call.mp4",
    ".dvc/config.local",
)


@pytest.fixture(scope="module")
def tracked():
    return call("git", "ls-files", cwd=ROOT).stdout.splitlines()


@pytest.fixture(scope="module")
def wheel(tracked, tmp_path_factory):
    """Built from a checkout that has been worked in."""
    root = tmp_path_factory.mktemp("checkout")
    for name in (*tracked, *LITTER):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(ROOT / (name if name in tracked else "README.md"), root / name)
    (file,) = WheelBuilder(str(root)).build(versions=["standard"])
    with ZipFile(file) as wheel:
        yield wheel


def test_it_is_typed_and_holds_the_package_and_what_init_copies_and_no_more(wheel, tracked):
    package = {name.removeprefix("src/") for name in tracked if name.startswith("src/")}
    template = {f"liptell/workspace/template/{name}" for name in TEMPLATE_FILES}
    assert {name for name in wheel.namelist() if ".dist-info/" not in name} == package | template
    assert "liptell/py.typed" in package
    assert sum(each.file_size for each in wheel.infolist()) < 2_000_000


def test_no_extra_asks_an_index_for_liptell(wheel):
    (about,) = (each for each in Zipped(wheel).iterdir() if each.name.endswith(".dist-info"))
    metadata = (about / "METADATA").read_text("utf-8")
    assert "Requires-Dist: bentoml" in metadata
    assert "Requires-Dist: liptell" not in metadata


def test_pip_would_take_every_library_on_the_projects_python():
    """uv, which installs them here, ignores upper bounds on Python."""
    python = (ROOT / ".python-version").read_text().strip()
    bounds = {each.name: each.metadata.get("Requires-Python", "") for each in distributions()}
    assert not {name: x for name, x in bounds.items() if python not in SpecifierSet(x)}
