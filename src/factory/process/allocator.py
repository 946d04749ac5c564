"""Keeps the loop's memory from creeping up over a night."""

import platform
from contextlib import suppress

_M_MMAP_THRESHOLD, _M_ARENA_MAX = -3, -8
_LARGE_BLOCK = 2**16


def curb_allocator() -> None:
    """Call it before any thread starts.

    glibc gives threads heaps of their own, and each heap stays as large as it ever was. Python's threads take turns, so
    one heap will do; and a large block, such as a page of issues, goes back to the system when freed.
    """
    if platform.libc_ver()[0] == "glibc":
        with suppress(ImportError):  # a Python built without libffi
            import ctypes

            mallopt = ctypes.CDLL(None).mallopt
            mallopt(_M_ARENA_MAX, 1)
            mallopt(_M_MMAP_THRESHOLD, _LARGE_BLOCK)
