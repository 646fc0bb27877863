"""How many processor cores this process may use, and how it shares them."""

import math
import os
import sys
from contextlib import suppress
from pathlib import Path

QUOTA = Path("/sys/fs/cgroup/cpu.max")
SHARED_CORES = {"GOMP_SPINCOUNT": "2000"}
"""For processes that compute side by side. By default, torch's threads spin for so long while they
wait that two such processes can take ten times as long as one."""


def cores() -> int:
    if sys.platform != "linux":
        return os.cpu_count() or 1
    visible = len(os.sched_getaffinity(0))
    with suppress(OSError, ValueError):  # a container sees all of its host's, whatever its limit
        quota, period = map(int, QUOTA.read_text().split())
        return min(visible, math.ceil(quota / period))
    return visible
