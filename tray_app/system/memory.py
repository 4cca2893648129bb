"""Hands memory back to the system after heavy work."""

import contextlib
import gc
import sys


def use_one_arena() -> None:
    """glibc gives each thread an arena of its own, and keeps what each one freed."""
    if sys.platform == "linux":
        import ctypes

        with contextlib.suppress(AttributeError):  # other C libraries
            ctypes.CDLL(None).mallopt(-8, 1)  # M_ARENA_MAX


def give_back() -> None:
    gc.collect()
    if sys.platform == "linux":
        import ctypes

        with contextlib.suppress(AttributeError):
            ctypes.CDLL(None).malloc_trim(0)
