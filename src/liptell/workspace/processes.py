"""Servers that run together for the length of a block, each with a log."""

import os
import shutil
import subprocess
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx

from liptell.core.errors import LiptellError
from liptell.core.layout import STATE
from liptell.workspace.addresses import without_secrets
from liptell.workspace.tether import tethered

HOST = "127.0.0.1"
LOGS = STATE / "logs"
MAX_LOG_BYTES = 10 * 2**20
START_SECONDS = 300
POLL_SECONDS = 2
LINES_SHOWN = 25


class Processes(ExitStack):
    """They stop in the reverse of the order in which they started."""

    def __init__(self, root: Path, environment: Mapping[str, str] = os.environ) -> None:
        super().__init__()
        self._root, self._environment = root, environment
        self._running: dict[str, subprocess.Popen[str]] = {}

    def start(self, name: str, *command: object, **variables: str) -> None:
        (self._root / LOGS).mkdir(parents=True, exist_ok=True)
        self._rotate(name)
        env = {**self._environment, **variables, "PYTHONUNBUFFERED": "1"}
        with self._log(name).open("a") as log:
            process = tethered(list(map(str, command)), env, cwd=self._root, stdout=log, stderr=log)
            self._running[name] = self.enter_context(process)

    def run(self, name: str, *command: object) -> None:
        self.start(name, *command)
        if self._running.pop(name).wait():
            raise self._failure(name, "failed")

    def wait_until(self, done: Callable[[], object], pause: float = POLL_SECONDS) -> None:
        while not done():
            for name, process in self._running.items():
                if process.poll() is not None:
                    raise self._failure(name, "stopped")
                self._rotate(name)
            time.sleep(pause)

    def wait_for(self, name: str, url: str) -> None:
        deadline = time.monotonic() + START_SECONDS

        def answers() -> bool:
            if time.monotonic() > deadline:
                raise self._failure(name, f"did not answer within {START_SECONDS} s")
            with suppress(httpx.TransportError):
                return client.get(url).is_success
            return False

        with httpx.Client(trust_env=False) as client:
            self.wait_until(answers, 0.25)

    def _rotate(self, name: str) -> None:
        """By copying, since its server keeps it open. A full or missing log stops nothing."""
        with suppress(OSError):
            if (log := self._log(name)).stat().st_size > MAX_LOG_BYTES:
                shutil.copyfile(log, f"{log}.1")
                os.truncate(log, 0)

    def _log(self, name: str) -> Path:
        return self._root / LOGS / f"{name.lower()}.log"

    def _failure(self, name: str, what: str) -> LiptellError:
        last = self._log(name).read_text("utf-8", "replace").splitlines()[-LINES_SHOWN:]
        return LiptellError(without_secrets("\n  ".join([f"{name} {what}. Its log ends:", *last])))
