"""Names for array types, and arrays that start on a cache line."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from shard.compiled import inlined

Ids = NDArray[np.int64]
Floats = NDArray[np.float64]
Slots = NDArray[np.uint32]  # unsigned, so that indexing by one needs no test for a negative
Flags = NDArray[np.bool_]
Records = NDArray[Any]

NONE = 0xFFFF_FFFF  # no slot
LINE_BYTES = 64
LINE_WORDS = 16  # 32-bit words in a cache line


def aligned(length: int, dtype: DTypeLike) -> Records:
    """A zeroed array that starts on a cache line."""
    size = length * np.dtype(dtype).itemsize
    raw = np.zeros(size + LINE_BYTES, np.uint8)
    start = -raw.ctypes.data % LINE_BYTES
    return raw[start : start + size].view(dtype)


def extended(array: Records, length: int) -> Records:
    """A copy of `array`, padded with zeros to `length`."""
    longer = aligned(length, array.dtype)
    longer[: len(array)] = array
    return longer


@inlined
def contains(ordered: Ids, value: int) -> bool:
    """Binary search in a sorted array."""
    low, high = 0, len(ordered)
    while low < high:
        middle = (low + high) >> 1
        if ordered[middle] == value:
            return True
        low, high = (middle + 1, high) if ordered[middle] < value else (low, middle)
    return False
