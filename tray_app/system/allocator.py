"""Keeps the memory of a long-running program with many threads from creeping up."""

import ctypes
import sys

_M_ARENA_MAX = -8  # from glibc's malloc.h


def share_one_heap() -> None:
    """Makes all threads allocate from one heap. Call it before any thread starts.

    By default glibc gives threads heaps of their own, and memory that is freed in one is not reused by the others.
    Python's threads take turns anyway, so they gain nothing from that.
    """
    if sys.platform == "linux":
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
