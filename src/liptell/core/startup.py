"""What liptell's own processes do first."""

import atexit
import gc
import multiprocessing
import sys


def tune_process() -> None:
    _collect_less()
    if sys.platform == "linux":
        # Under any other method, a progress bar's lock starts a process to watch it, which warns
        # of a leak when this one is killed or replaced.
        multiprocessing.set_start_method("fork", force=True)


def _collect_less() -> None:
    """torch and MLflow load a million objects that live to the end. Searching them for garbage,
    again and again while they load and once more at exit, would take a third of a short command."""
    gc.set_threshold(10_000)
    atexit.register(_skip_last_collection)


def _skip_last_collection() -> None:
    if "triton" not in sys.modules:  # which would print what is left as leaks
        gc.freeze()
