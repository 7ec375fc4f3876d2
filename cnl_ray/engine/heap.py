"""glibc keeps what a process frees, in holes that the next model's tensors rarely fit."""

import ctypes
import platform


def release_freed_memory() -> None:
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
