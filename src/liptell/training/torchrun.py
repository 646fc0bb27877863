"""Running a job on every rank, under torchrun, from a process that is not one of them.

That process keeps MLflow and its credentials to itself. Torch's own meeting point would listen on
every interface, whatever its address. So each node's torchrun only starts that node's ranks, and
they meet through a file or, with other nodes, at a socket that is opened here.
"""

import json
import os
import pickle
import shlex
import shutil
import socket
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack
from ipaddress import ip_address
from pathlib import Path
from queue import SimpleQueue

from torch.distributed import TCPStore  # type: ignore[attr-defined]

from liptell.core.cores import cores
from liptell.core.errors import LiptellError, TransientError
from liptell.core.progress import console
from liptell.core.settings import Torchrun
from liptell.training import rank

Log = Callable[[dict[str, float]], None]

PASSED_ON = ("NCCL_", "GLOO_", "OMP_", "TORCH_")


def on_every_rank(job: Callable[[Log], object], settings: Torchrun, folder: Path, log: Log) -> None:
    """`job` must pickle, and every node must see `folder`. What it logs goes to `log`, here."""
    _held_open = _meeting_point(settings) if settings.other_nodes else None
    folder = folder.absolute()
    shutil.rmtree(folder, ignore_errors=True)  # what a killed run left
    folder.mkdir(parents=True)
    heard = SimpleQueue[str | tuple[str, int]]()

    def listen(name: str, node: subprocess.Popen[str]) -> None:
        with node:
            for line in node.stdout or ():
                heard.put(line)
        heard.put((name, node.returncode))

    with ExitStack() as stack:
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        with (folder / rank.JOB).open("wb") as file:
            pickle.dump(job, file)
        nodes = {"this node": "sh -c"} | {
            f"node {i} (`{way}`)": way for i, way in enumerate(settings.other_nodes, 1)
        }
        for number, (name, way) in enumerate(nodes.items()):
            lifeline, ours = os.pipe()
            stack.callback(os.close, ours)
            with open(lifeline, "rb") as theirs:
                node = subprocess.Popen(
                    [*shlex.split(way), _command(settings, number, folder)],
                    stdin=theirs,
                    stdout=subprocess.PIPE,
                    text=True,
                    errors="replace",
                )
            stack.callback(node.kill)
            threading.Thread(target=listen, args=(name, node), daemon=True).start()
        running = len(nodes)
        while running:
            if isinstance(news := heard.get(), str):
                _take(news, log)
            elif news[1]:
                raise TransientError(f"torchrun on {news[0]} ended with status {news[1]}.")
            else:
                running -= 1


def _meeting_point(settings: Torchrun) -> TCPStore:
    """It listens at `address` alone, for as long as it is referred to."""
    host, port = rank.host_and_port(settings)
    try:
        family, *_, place = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        if place[0] != host and ip_address(place[0]).is_loopback:  # as Debian has a node's name
            raise OSError(f"here that means {place[0]}, which no other node can reach")
        listener = socket.create_server(place, family=family)
    except OSError as error:
        raise LiptellError(
            f"This node cannot listen at {settings.address}: {error}. As torchrun.address, give "
            "one of its IP addresses and a free port."
        ) from None
    return TCPStore(host, port, is_master=True, master_listen_fd=listener.detach())


def _command(settings: Torchrun, node: int, folder: Path) -> str:
    """A line for the shell of the node with this number."""
    variables = {
        "OMP_NUM_THREADS": str(max(cores() // settings.processes, 1)),
        "TORCH_CPP_LOG_LEVEL": "ERROR",  # or every rank advises against looking for unused weights
        **{name: value for name, value in os.environ.items() if name.startswith(PASSED_ON)},
        "TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1",
        "PYTHONPATH": os.pathsep.join(map(str, sys.path)),
    }
    if not settings.other_nodes:
        loopback = "lo" if sys.platform == "linux" else "lo0"
        variables |= dict.fromkeys(("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"), loopback)
    command = [
        *("env", *(f"{name}={value}" for name, value in variables.items())),
        *(sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={settings.processes}"),
        *("--rdzv-backend=c10d", "--rdzv-conf=store_type=file", "--local-addr=127.0.0.1"),
        *(f"--rdzv-endpoint={folder}/node-{node}", f"--log-dir={folder}"),
        *("-m", rank.__name__, settings.model_dump_json(), str(node), str(folder)),
    ]
    return f"cd {shlex.quote(os.getcwd())} && exec {shlex.join(command)}"


def _take(line: str, log: Log) -> None:
    _, tagged, report = line.partition(rank.TAG)
    match json.loads(report) if tagged else None:
        case ["row", row]:
            log(row)
        case ["refusal", message]:
            raise LiptellError(message)
        case ["fault", message]:
            raise TransientError(message)
        case _:
            console.print(line, end="")
