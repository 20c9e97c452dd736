"""Giving freed memory back to the system."""

import ctypes
import sys


def release_freed_memory() -> None:
    """glibc keeps what a thread has freed, which grew by 45 MB with each date that was shown."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
