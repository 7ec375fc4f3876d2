"""Peak memory, without importing torch."""

import resource
import sys
from pathlib import Path


def peak_megabytes() -> int:
    """Of this process alone."""
    if sys.platform == "linux":  # where getrusage would count the parent's peak too
        return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024 // 10**6
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 10**6
