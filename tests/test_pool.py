import os
import signal
import sys
import time
import tracemalloc
from functools import partial

import numpy as np
import pytest
from commands import call

from liptell.clips.spec import ClipSpec, View
from liptell.clips.spool import MEMORY_BYTES, Spool
from liptell.core import cores
from liptell.media import worker
from liptell.media.pool import ReaderPool
from liptell.media.read import read_clip

VIEW = View(fps=25, size=64)
SPEC = ClipSpec(views=(VIEW,), jpeg_quality=None)


def hang(path):
    """Within `read_clip`, and in one call that never gives up the GIL."""
    read_clip(path, SPEC, onlooker=lambda *_: sum(range(10**15)))


def dawdle(path):
    return read_clip(path, SPEC, onlooker=lambda *_: time.sleep(0.03)).findings


def long_spool():
    spool = Spool()
    for i in range(6 * MEMORY_BYTES // 2**20):
        spool.append(bytes([i]) * 2**20)
    return spool


@pytest.fixture(scope="module")
def pool():
    with ReaderPool(files=1) as pool, pytest.MonkeyPatch.context() as patch:
        patch.setattr(worker, "STALL_SECONDS", 1.5)
        yield pool


def test_a_worker_gives_the_same_clip_and_a_bad_file_does_not_stop_it(pool, talking, tmp_path):
    missing, clip = pool.read_all([tmp_path / "missing.mp4", talking], SPEC)
    assert missing.code == "not_found"
    theirs, ours = (c.frames[VIEW].decode(range(60)) for c in (clip, read_clip(talking, SPEC)))
    assert np.abs(theirs.astype(int) - ours).max() <= 1


def test_crops_of_any_length_arrive_without_filling_memory(pool):
    tracemalloc.start()
    spool = pool.run(long_spool)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (len(spool), spool[70 * 2**20 - 1 : 70 * 2**20 + 1].tolist()) == (96 * 2**20, [69, 70])
    assert peak < 3 * MEMORY_BYTES


def test_a_crash_or_a_hang_costs_one_file_and_slow_progress_costs_none(pool, talking):
    jobs = partial(signal.raise_signal, signal.SIGKILL), partial(hang, talking)
    crashed, hung, slow = pool.run_all([*jobs, partial(dawdle, talking)])
    assert (crashed.code, hung.code, slow.reason) == ("crashed", "timeout", None)


def test_a_container_limit_caps_the_cores(tmp_path, monkeypatch):
    monkeypatch.setattr(cores, "QUOTA", tmp_path / "cpu.max")
    cores.QUOTA.write_text("max 100000")
    assert cores.cores() == len(os.sched_getaffinity(0))
    cores.QUOTA.write_text("50000 100000")
    assert cores.cores() == 1


def test_a_script_needs_no_main_guard_nor_torch_and_leaves_no_worker(tmp_path):
    (tmp_path / "script.py").write_text(
        "import os, sys\n"
        "from liptell.media.pool import ReaderPool\n"
        "pool = ReaderPool(files=1)\n"
        "print(pool.run(os.getpid), 'torch' in sys.modules)\n"
    )
    pid, has_torch = call(sys.executable, tmp_path / "script.py").stdout.split()
    assert has_torch == "False"
    with pytest.raises(ProcessLookupError):
        os.kill(int(pid), 0)
