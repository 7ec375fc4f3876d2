"""Peak memory, without importing torch."""

import ctypes
import gc
import resource
import sys
from pathlib import Path


def peak_megabytes() -> int:
    """Of this process alone."""
    if sys.platform == "linux":  # where getrusage would count the parent's peak too
        return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024 // 10**6
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 10**6


def forget_peak() -> None:
    """Starts the peak afresh, so that loading a model does not hide what using it takes. Only Linux can."""
    if sys.platform == "linux":
        gc.collect()
        getattr(ctypes.CDLL(None), "malloc_trim", int)(0)  # what was freed is handed back first
        Path("/proc/self/clear_refs").write_text("5")
