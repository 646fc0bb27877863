"""How many processor cores this process may use."""

import math
import os
import sys
from contextlib import suppress
from pathlib import Path

QUOTA = Path("/sys/fs/cgroup/cpu.max")


def cores() -> int:
    if sys.platform != "linux":
        return os.cpu_count() or 1
    visible = len(os.sched_getaffinity(0))
    with suppress(OSError, ValueError):  # a container sees all of its host's, whatever its limit
        quota, period = map(int, QUOTA.read_text().split())
        return min(visible, math.ceil(quota / period))
    return visible
