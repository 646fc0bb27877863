"""Commands that end with the process that started them, even if that one is killed.

Between the two stands this module, run as a program in a session of its own. When its standard
input closes, which the system sees to, it stops the command and all that the command started.
"""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

GRACE_SECONDS = 15


def path_with_liptell() -> str:
    """Commands call `liptell`, which must be this one even if its environment is not activated."""
    return os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])


@contextmanager
def tethered(
    command: Sequence[str], env: Mapping[str, str] = os.environ, **options: Any
) -> Iterator[subprocess.Popen[str]]:
    """Start a command, with `Popen`'s options. None of its processes outlives the block."""
    tether = subprocess.Popen(
        [sys.executable, "-P", __file__, *command],
        stdin=subprocess.PIPE,
        env={**env, "PATH": path_with_liptell()},
        start_new_session=True,
        text=True,
        errors="replace",
        **options,
    )
    try:
        yield tether
    finally:  # after a Ctrl-C, Popen's own `with` would not wait
        tether.communicate()


def _hold(command: Sequence[str]) -> int:
    child = subprocess.Popen(command, stdin=subprocess.DEVNULL, close_fds=False)  # for `pass_fds`
    over = threading.Event()

    def watch(wait: Any, *arguments: int) -> None:
        wait(*arguments)
        over.set()

    for arguments in ((child.wait,), (os.read, 0, 1)):
        threading.Thread(target=watch, args=arguments, daemon=True).start()
    over.wait()

    asked: set[psutil.Process] = set()
    deadline = time.monotonic() + GRACE_SECONDS
    while family := _family(asked):
        for process in family:
            with suppress(psutil.NoSuchProcess):
                if time.monotonic() > deadline:
                    process.kill()
                elif process not in asked:
                    process.terminate()
        asked |= family
        time.sleep(0.05)
    return child.wait()


def _family(known: set[psutil.Process]) -> set[psutil.Process]:
    """Descendants may leave the session, as torchrun's do, and orphans are no one's descendants."""
    me = psutil.Process()
    suspects, family = known | set(me.children(recursive=True)), set()
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            ours = process in suspects or os.getsid(process.pid) == me.pid
            if ours and process != me and process.status() != psutil.STATUS_ZOMBIE:
                family.add(process)
    return family


if __name__ == "__main__":
    sys.exit(_hold(sys.argv[1:]))
