"""Settings for a process of the engine's own. The Python interface leaves its host alone."""

import ctypes
import importlib
import os
import platform
import sys
import time
from collections.abc import Callable
from typing import NoReturn

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8


def tune_process() -> None:
    """Call it before NumPy is imported."""
    os.environ["PROJ_NETWORK"] = "OFF"
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    # Chunks already fill the cores, and idle BLAS threads spin on them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if platform.libc_ver()[0] == "glibc":
        # Reuse chunk-sized buffers instead of faulting in fresh pages for each.
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_THRESHOLD, 32 << 20)
        libc.mallopt(M_TRIM_THRESHOLD, 128 << 20)
        libc.mallopt(M_ARENA_MAX, 2)  # each arena keeps its own


def preload(until: Callable[[], bool]) -> None:
    """Uses a wait to import what a run would otherwise import on the way."""
    time.sleep(0.02)  # a request that is already on its way needs no more
    for name in (".detect", "pyogrio.raw", "..models.runtimes.openvino"):
        if not until():
            importlib.import_module(name, __package__)


def finish(code: int) -> NoReturn:
    """Skips unloading the libraries, which takes as long as a small run."""
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(code)
