"""The last commit as a stranger meets it: installed afresh, not by root, and with no way out.

The installations download some gigabytes. They need root, to become another user, and in
TEST_PYTHONS the paths of a Python 3.14 and a 3.15 that anyone can run. `.ci/run` sees to both.
"""

import json
import os
import re
import shlex
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from commands import BIN, call
from manual import PAGES, script
from samples import ROOT, write_batch, write_model, write_video
from typer.main import get_command
from watching import watched
from workspaces import tiny_workspace

from liptell.cli.app import app

pytestmark = [pytest.mark.pipeline, pytest.mark.slow]

INSTALL = ROOT / "docs" / "install.md"
NOBODY = "65534"
AS_NOBODY = "setpriv", "--reuid", NOBODY, "--regid", NOBODY, "--clear-groups"
PLAIN = {"LANG": "C.UTF-8", "OMP_NUM_THREADS": "1"}
# What a reader does between the lines: waits for a server, and stops it in the end.
READER = """
trap 'servers=$(jobs -p); [ -z "$servers" ] || { kill $servers; wait; }' EXIT
curl() { command curl --silent --show-error --fail-with-body "$@"; }
liptell() {
  case $1 in
    serve)
      env liptell "$@" >&2 &
      until curl http://127.0.0.1:3000/readyz &>/dev/null; do kill -0 $!; sleep 0.5; done ;;
    init) env liptell "$@" && cp ~/tiny/params.yaml "$2" ;;  # the demo at its least
    *) env liptell "$@" ;;
  esac
}
"""


class Stranger:
    """A user with an empty environment of one Python."""

    def __init__(self, home, version):
        self.home, self.folder = home, home / version
        self.env = {"HOME": home, "PATH": f"{self.folder}/env/bin:{home}/bin:{os.defpath}"}
        self.folder.mkdir()
        self.give(self.folder)
        (python,) = (p for p in os.environ["TEST_PYTHONS"].split() if p.endswith(version))
        self.online(f"uv venv --python {python} env")

    def give(self, path):
        call("chown", "--recursive", f"{NOBODY}:{NOBODY}", path)
        return path

    def online(self, line):
        """With this machine's way to the package index, but nothing of the checkout."""
        ours = "PYTHONPATH", "UV_CACHE_DIR", "UV_PYTHON", "VIRTUAL_ENV", "XDG_CACHE_HOME"
        settings = [*(f"-u{name}" for name in ours), *(f"{k}={v}" for k, v in self.env.items())]
        call(*AS_NOBODY, "env", *settings, "sh", "-c", line, cwd=self.folder)

    def run(self, lines, where="."):
        env = self.env | PLAIN
        return watched(READER + lines, cwd=self.folder / where, env=env, prefix=AS_NOBODY)


@pytest.fixture(scope="module")
def home():
    """Not among pytest's folders, which only their owner may enter."""
    if os.geteuid() or "TEST_PYTHONS" not in os.environ:
        pytest.skip("this needs root and TEST_PYTHONS")
    with TemporaryDirectory() as folder:
        (home := Path(folder)).joinpath("bin").mkdir()
        shutil.copy(BIN / "uv", home / "bin")
        call("git", "clone", "--no-hardlinks", ROOT, home / "liptell")
        tiny_workspace(home / "tiny")
        call("chown", "--recursive", f"{NOBODY}:{NOBODY}", home)
        yield home


def do_the_main_job(stranger):
    said = stranger.run(script(INSTALL))
    assert "Version 1 is the champion." in said
    assert re.search(r"(?m)^liptell:v1-cpu-\w+$", said)
    verdict = json.loads(said.splitlines()[-1])
    assert verdict["model"] == {"family": "x3a", "version": 1, "demo": True}
    assert len(re.findall(r"(?m)^(real|fake) +[01]\.\d+ ", said)) == 4


@pytest.fixture(scope="module")
def from_a_wheel(home):
    stranger = Stranger(home, "3.14")
    stranger.online("uv build --out-dir . ../liptell")
    stranger.online('uv pip install --python env "$(echo liptell-*.whl)[all]"')
    do_the_main_job(stranger)
    return stranger


def test_the_wheel_serves_on_python_3_14_as_the_user_who_installed_it(from_a_wheel):
    where = "python -c 'import liptell; print(liptell.__file__)'; id -u; liptell doctor"
    file, user, extras, *_ = from_a_wheel.run(where).splitlines()
    assert file == f"{from_a_wheel.folder}/env/lib/python3.14/site-packages/liptell/__init__.py"
    assert user == NOBODY
    assert extras.endswith("with serve, pipeline, cluster.")


@pytest.mark.parametrize(
    "page", [page for page in PAGES if script(page) and page != INSTALL], ids=lambda page: page.name
)
def test_a_pages_commands_work_as_they_are_shown(from_a_wheel, page):
    folder = from_a_wheel.folder / page.stem
    root = shutil.copytree(from_a_wheel.folder / "detector", folder / "detector")
    write_video(root / "call.mp4")
    write_batch(root / "videos", [500, 501])
    shutil.copytree(root / "videos", root / "calls", ignore=shutil.ignore_patterns("*.csv", "501*"))
    from_a_wheel.give(folder)
    assert from_a_wheel.run(f"{script(page)}echo; echo The end", root).endswith("The end\n")


def every_command(group, *path):
    """With a video for each argument that must be given, and a new folder for each output."""
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from every_command(command, *path, name)
        elif not command.hidden and name != "init":
            words = [*path, name]
            for each in (each for each in command.params if each.required):
                value = "folder" if "--from" in each.opts else f"out-{name}"
                words += [each.opts[0], value] if each.opts[0].startswith("-") else ["call.mp4"]
            yield shlex.join(words)


def extras_asked_for(stranger, commands):
    """By command, the line that it offers. None may show a traceback, or a bare missing module."""
    lines = {}
    for command in commands:
        said = stranger.run(f"env liptell {command} 2>&1 || test $? = 1", "bare")
        assert not re.search("Traceback|No module named", said), f"{command}: {said}"
        if found := re.search(r"Error: .* extra.*\n +(.*'liptell\[\w+\]')", said):
            lines[command] = found[1]
    return lines


def test_from_git_on_python_3_15_each_missing_extra_gives_the_line_that_installs_it(home):
    stranger = Stranger(home, "3.15")
    stranger.online(f"uv pip install --python env 'liptell @ git+{(home / 'liptell').as_uri()}'")
    stranger.run("liptell init bare --preset demo")
    write_video(stranger.folder / "bare/call.mp4")
    stranger.give(write_model(stranger.folder / "bare/model"))
    verdict = json.loads(stranger.run("liptell predict call.mp4 --model model --json", "bare"))

    lines = extras_asked_for(stranger, every_command(get_command(app)))
    assert {"doctor", "inspect call.mp4 --out out-inspect"}.isdisjoint(lines)
    assert lines["serve"].endswith("'liptell[serve]'")
    stranger.online(lines["serve"])
    post = "liptell serve --model model\ncurl -F video=@call.mp4 http://127.0.0.1:3000/predict"
    served = json.loads(stranger.run(post, "bare"))
    assert served["score"] == pytest.approx(verdict["score"], abs=1e-3)

    lines = extras_asked_for(stranger, lines)
    assert set(lines.values()) == {lines["run"]}
    stranger.online(lines["run"])
    do_the_main_job(stranger)


def test_the_whole_demo_opens_no_connection_beyond_loopback(tmp_path):
    call("git", "clone", ROOT, clone := tmp_path / "liptell")
    env = PLAIN | {"HOME": tmp_path, "PATH": os.environ["PATH"]}
    said = watched(f"make demo --assume-old=setup BIN={shlex.quote(str(BIN))}", cwd=clone, env=env)
    assert "Version 1 is the champion." in said
    assert re.search(r"(?m)^fake .* data/demo/speaker00/3-voice_clone.mp4$", said)


@pytest.mark.parametrize(
    ("attempt", "noticed"),
    [
        ("create_connection(('127.0.0.2', 80))", "127.0.0.2:80"),
        ("socket(type=SOCK_DGRAM).sendto(b'x', ('127.0.0.2', 80))", "127.0.0.2:80"),
        ("gethostbyname('liptell.invalid')", "127.0.0.1:53"),
    ],
)
def test_an_attempt_would_be_noticed_even_if_it_failed(tmp_path, attempt, noticed):
    code = shlex.quote(f"from socket import *; {attempt}")
    with pytest.raises(AssertionError, match=f"tried to reach {noticed}"):
        watched(f"{sys.executable} -c {code} 2>/dev/null || true", cwd=tmp_path, env=PLAIN)
