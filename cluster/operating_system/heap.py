"""Gives freed memory back to the system."""

import ctypes
import sys

_trim = getattr(ctypes.CDLL(None), "malloc_trim", None) if sys.platform == "linux" else None


def release_memory() -> None:
    """Otherwise glibc keeps all that a burst, such as loading a region, has used."""
    if _trim is not None:
        _trim(0)
