"""The program that torchrun starts for each rank.

It reports to the run on standard output, and ends when its standard input closes: torchrun puts it
in a session of its own, where a kill of the run would not reach it. Both streams cross ssh and its
like unchanged.
"""

import json
import os
import pickle
import sys
import threading
import traceback
import warnings
from datetime import timedelta
from functools import partial
from pathlib import Path

import torch
from torch import distributed
from torch.distributed import FileStore, TCPStore  # type: ignore[attr-defined]

from liptell.core.errors import LiptellError
from liptell.core.progress import console
from liptell.core.settings import Torchrun

TAG = "liptell-report "
JOB = "job"
PATIENCE = timedelta(minutes=30)
"""For the slowest rank, which may be writing a checkpoint. One that dies ends the run at once."""


def host_and_port(settings: Torchrun) -> tuple[str, int]:
    host, _, port = str(settings.address).rpartition(":")
    return host.strip("[]"), int(port)


def _join(settings: Torchrun, rank: int, folder: Path) -> None:
    store = (
        TCPStore(*host_and_port(settings), timeout=PATIENCE)
        if settings.other_nodes
        else FileStore(str(folder / "ranks"), settings.ranks)
    )
    store.set_timeout(PATIENCE)
    join = partial(
        distributed.init_process_group,
        store=store,
        rank=rank,
        world_size=settings.ranks,
        timeout=PATIENCE,
    )
    if not torch.cuda.is_available():
        join("gloo")
    elif settings.processes <= (gpus := torch.cuda.device_count()):
        gpu = torch.device("cuda", rank % settings.processes)
        torch.cuda.set_device(gpu)  # from here on, plain `cuda` means this one
        join("nccl", device_id=gpu)
    else:
        raise LiptellError(f"torchrun.processes is more than the GPUs of a node, which has {gpus}.")


def _report(kind: str, content: object) -> None:
    """In one write, short enough that a pipe does not mix it with another rank's."""
    os.write(sys.stdout.fileno(), f"{TAG}{json.dumps([kind, content])}\n".encode())


def _end_with_the_run() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def _main(settings: Torchrun, node: int, folder: Path) -> None:
    rank = node * settings.processes + int(os.environ["LOCAL_RANK"])
    console.quiet = rank > 0
    warnings.filterwarnings("ignore", "Grad strides do not match")  # only in axes of length 1
    (lifeline := threading.Thread(target=_end_with_the_run, daemon=True)).start()
    try:
        _join(settings, rank, folder)
        with (folder / JOB).open("rb") as file:
            job = pickle.load(file)
        job(partial(_report, "row"))
        distributed.barrier()  # none leaves while the first still writes its last checkpoint
        distributed.destroy_process_group()
    except Exception as error:
        if isinstance(error, LiptellError):
            _report("refusal", str(error))
        else:
            cause = str(error) if isinstance(error, OSError) else traceback.format_exc()[-3000:]
            _report("fault", f"Rank {rank} failed: {cause}")
        lifeline.join()  # so that the others' complaints of its absence do not hide the cause


if __name__ == "__main__":
    _main(Torchrun.model_validate_json(sys.argv[1]), int(sys.argv[2]), Path(sys.argv[3]))
