"""Running the installed commands as a user would."""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil

BIN = Path(sys.executable).parent


def environment(**extra):
    return os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"} | extra


def call(*command, cwd=None, status=0, tracebacks=False, **extra):
    """Run a command, check its exit status, and check that it showed no traceback."""
    done = subprocess.run(
        list(map(str, command)), cwd=cwd, env=environment(**extra), capture_output=True, text=True
    )
    assert done.returncode == status, done.stdout + done.stderr
    assert tracebacks or "Traceback" not in done.stderr, done.stderr
    return done


@contextmanager
def serving(*arguments, cwd, **extra):
    """A client of `liptell serve` on a free loopback port."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = ["liptell", "serve", "--port", str(port), *map(str, arguments)]
    env = environment(BENTOML_HOME=str(cwd / ".liptell/bentoml"), **extra)
    server = subprocess.Popen(command, cwd=cwd, env=env, stdout=2)  # its log is not our output
    try:
        with httpx.Client(
            base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False
        ) as client:
            for _ in range(300):
                assert server.poll() is None
                with suppress(httpx.TransportError):
                    if client.get("/readyz").is_success:
                        break
                time.sleep(0.2)
            client.process = psutil.Process(server.pid)
            yield client
    finally:
        server.terminate()
        server.wait(60)


def until(condition, seconds=60, pause=0.05):
    """The first true value of `condition`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(pause)
    return value


def metric(client, name):
    samples = dict(line.rsplit(" ", 1) for line in client.get("/metrics").text.splitlines())
    return float(samples.get(name, 0))


def assert_they_end(processes):
    """In a container, an orphan that has ended may stay a zombie."""
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            until(lambda process=process: process.status() == psutil.STATUS_ZOMBIE)
