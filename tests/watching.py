"""Running a script in a network that has only loopback, and recording what it tries to reach."""

import re
import shlex
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from commands import call
from servers import in_own_network

# Whatever resolver the machine has, a look-up then shows as an attempt on port 53.
RESOLVER = {"resolv.conf": "nameserver 127.0.0.1", "nsswitch.conf": "hosts: files dns"}
STRACE = "strace -f -qq --seccomp-bpf -e signal=none -e trace=connect,sendto,sendmsg,sendmmsg"
ADDRESS = r'sin6?_port=htons\((\d+)\).*?(?:inet_addr\(|AF_INET6, )"([^"]+)"'
LOOPBACK = ("127.0.0.1", "::1")
SECONDS = 900


def watched(script, *, cwd, env, prefix=()):
    """Its output. It has `env` alone, so no telemetry is off but what liptell switches off."""
    if not shutil.which("strace"):
        pytest.skip("`strace` is not on PATH")
    with TemporaryDirectory() as scratch:
        log, steps = Path(scratch, "log"), []
        for name, text in RESOLVER.items():
            Path(scratch, name).write_text(f"{text}\n")
            steps.append(f"mount --bind {scratch}/{name} /etc/{name}")
        variables = [f"{name}={value}" for name, value in env.items()]
        command = [*prefix, "env", "-i", *variables, "bash", "-ec", script]
        steps.append(f"exec {STRACE} -o {log} {shlex.join(map(str, command))}")
        # In a namespace of processes too, so that none outlasts it.
        apart = f"timeout -s KILL {SECONDS} unshare --mount-proc --pid --kill-child sh -ec".split()
        done = in_own_network(lambda: call(*apart, "\n".join(steps), cwd=cwd))
        attempts = set(re.findall(ADDRESS, log.read_text(errors="replace")))
    outside = [f"{host}:{port}" for port, host in attempts if host not in LOOPBACK or port == "53"]
    assert not outside, f"It tried to reach {', '.join(sorted(outside))}"
    return done.stdout
