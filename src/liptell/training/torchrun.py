"""Running a job on every rank, under torchrun, from a process that is not one of them.

That process keeps MLflow and its credentials to itself. Ranks report to it on standard output, and
end when their standard input closes: torchrun puts each in a session of its own, where a kill of
the run would not reach it. Both streams cross ssh and its like unchanged.
"""

import json
import os
import pickle
import shlex
import shutil
import subprocess
import sys
import threading
import traceback
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from datetime import timedelta
from functools import partial
from pathlib import Path
from queue import SimpleQueue

import torch
from torch import distributed

from liptell.core.cores import cores
from liptell.core.errors import LiptellError, TransientError
from liptell.core.progress import console
from liptell.core.settings import Torchrun

Log = Callable[[dict[str, float]], None]

TAG = "liptell-report "
PASSED_ON = ("NCCL_", "GLOO_", "OMP_", "TORCH_")
PATIENCE = timedelta(minutes=30)
"""For the slowest rank, which may be writing a checkpoint. One that dies ends the run at once."""


def on_every_rank(job: Callable[[Log], object], settings: Torchrun, folder: Path, log: Log) -> None:
    """`job` must pickle, and every node must see `folder`. What it logs goes to `log`, here."""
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
        with (folder / "job").open("wb") as file:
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


def _command(settings: Torchrun, node: int, folder: Path) -> str:
    """A line for the shell of the node with this number."""
    variables = {
        "OMP_NUM_THREADS": str(max(cores() // settings.processes, 1)),
        "TORCH_CPP_LOG_LEVEL": "ERROR",  # or every rank advises against looking for unused weights
    }
    if settings.other_nodes:
        place, meeting = "env://", [f"--rdzv-endpoint={settings.address}", f"--node-rank={node}"]
    else:
        # Through files, since torch's TCP store listens on every interface, whatever its address.
        place = f"file://{folder / 'ranks'}"
        meeting = ["--rdzv-backend=c10d", "--rdzv-conf=store_type=file", "--local-addr=127.0.0.1"]
        meeting.append(f"--rdzv-endpoint={folder / 'nodes'}")
        loopback = "lo" if sys.platform == "linux" else "lo0"
        variables |= dict.fromkeys(("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"), loopback)
        variables["TORCH_DISABLE_SHARE_RDZV_TCP_STORE"] = "1"
    variables |= {name: value for name, value in os.environ.items() if name.startswith(PASSED_ON)}
    variables["PYTHONPATH"] = os.pathsep.join(map(str, sys.path))
    command = [
        *("env", *(f"{name}={value}" for name, value in variables.items())),
        *(sys.executable, "-m", "torch.distributed.run", *meeting, f"--log-dir={folder}"),
        *(f"--nnodes={1 + len(settings.other_nodes)}", f"--nproc-per-node={settings.processes}"),
        *("-m", __name__, str(folder / "job"), place),
    ]
    return f"cd {shlex.quote(os.getcwd())} && exec {shlex.join(command)}"


def _take(line: str, log: Log) -> None:
    _, tagged, report = line.partition(TAG)
    match json.loads(report) if tagged else None:
        case ["row", row]:
            log(row)
        case ["refusal", message]:
            raise LiptellError(message)
        case ["fault", message]:
            raise TransientError(message)
        case _:
            console.print(line, end="")


def _report(kind: str, content: object) -> None:
    """In one write, short enough that a pipe does not mix it with another rank's."""
    os.write(sys.stdout.fileno(), f"{TAG}{json.dumps([kind, content])}\n".encode())


def _be_a_rank(job: Path, place: str) -> None:
    rank, local, size = (int(os.environ[name]) for name in ("RANK", "LOCAL_RANK", "WORLD_SIZE"))
    console.quiet = rank > 0
    warnings.filterwarnings("ignore", "Grad strides do not match")  # only in axes of length 1
    join = partial(
        distributed.init_process_group,
        init_method=place,
        rank=rank,
        world_size=size,
        timeout=PATIENCE,
    )
    if not torch.cuda.is_available():
        join("gloo")
    elif local < (gpus := torch.cuda.device_count()):
        torch.cuda.set_device(local)  # from here on, plain `cuda` means this one
        join("nccl", device_id=torch.device("cuda", local))
    else:
        raise LiptellError(f"torchrun.processes is more than the GPUs of a node, which has {gpus}.")
    with job.open("rb") as file:
        work = pickle.load(file)
    work(partial(_report, "row"))
    distributed.barrier()  # or a node could give up waiting for the first one's last checkpoint
    distributed.destroy_process_group()


def _end_with_the_run() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == "__main__":
    (lifeline := threading.Thread(target=_end_with_the_run, daemon=True)).start()
    try:
        _be_a_rank(Path(sys.argv[1]), sys.argv[2])
    except Exception as error:
        if isinstance(error, LiptellError):
            _report("refusal", str(error))
        else:
            cause = str(error) if isinstance(error, OSError) else traceback.format_exc()[-3000:]
            _report("fault", f"Rank {os.environ['RANK']} failed: {cause}")
        lifeline.join()  # so that the others' complaints of its absence do not hide the cause
