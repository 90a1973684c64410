"""Copies a `NavGrid` for an editor: a small one outright, and a large one a page at a time.

A copy shares the queues of searches with its original, since those hold nothing between two
searches. So only one search may run at a time on the original and all its copies together.
"""

import ctypes
import mmap
import os
import sys
import tempfile
import weakref
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shard.terrain.building import count_open, new_scratch
from shard.terrain.nav_grid import NavGrid

if sys.platform == "linux":
    _MAP_FIXED = 0x10  # which the module `mmap` lacks

    _mmap = ctypes.CDLL(None, use_errno=True).mmap
    _mmap.restype = ctypes.c_void_p
    _mmap.argtypes = ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_long


class Copy(NamedTuple):
    nav: NavGrid
    """Its `costs` have room for as many again."""
    costs_used: int
    open_counts: tuple[int, int]
    """As `count_open` gives them."""


def copy_of(nav: NavGrid) -> Copy:
    # NumPy's own copy of records goes field by field, which is several times slower.
    *arrays, costs = _arrays_of(nav)
    copies = [array.view(np.uint8).copy().view(array.dtype) for array in arrays]
    roomy = np.concatenate((costs, np.zeros_like(costs)))
    return Copy(_with_arrays(nav, [*copies, roomy]), len(costs), count_open(nav.blocked))


class CopyOnWrite:
    """Keeps a `NavGrid` in memory that its copies share.

    The system gives a copy a page of its own when the copy first writes to that page.
    """

    def __init__(self, nav: NavGrid) -> None:
        arrays = _arrays_of(nav)
        sizes = [array.nbytes for array in arrays]
        sizes[-1] *= 2  # room for more costs, which takes no memory until it is used
        whole_pages = (-(-size // mmap.PAGESIZE) * mmap.PAGESIZE for size in sizes)
        *starts, self._size = accumulate(whole_pages, initial=0)
        self._places = list(zip(starts, sizes, strict=True))
        self._memory = _nameless_file()
        weakref.finalize(self, os.close, self._memory)
        os.ftruncate(self._memory, self._size)
        with open(self._memory, "r+b", closefd=False) as memory:
            for start, array in zip(starts, arrays, strict=True):
                memory.seek(start)
                memory.write(array.view(np.uint8).data)
        self._open_counts, self.original = count_open(nav.blocked), nav
        shared = self.copy().nav
        self.original = shared._replace(costs=shared.costs[: len(nav.costs)], work=nav.work)
        """To use in place of the one that was given, so that the memory is needed only once."""

    def copy(self) -> Copy:
        pages = _private_pages(self._memory, self._size)
        arrays = [
            pages[start : start + size].view(like.dtype)
            for (start, size), like in zip(self._places, _arrays_of(self.original), strict=True)
        ]
        nav = _with_arrays(self.original, arrays)
        return Copy(nav, len(self.original.costs), self._open_counts)


def _nameless_file() -> int:
    if sys.platform == "linux" and hasattr(os, "memfd_create"):  # some builds of Python lack it
        return os.memfd_create("terrain")
    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())


def _private_pages(descriptor: int, size: int) -> NDArray[np.uint8]:
    if sys.platform == "linux":
        # Python would keep a file descriptor open for each mapping of its own, and there may be a
        # copy for each of a thousand instances. So it only owns the addresses, and frees them.
        pages = np.frombuffer(mmap.mmap(-1, size, mmap.MAP_PRIVATE), np.uint8)
        address, access = pages.ctypes.data, mmap.PROT_READ | mmap.PROT_WRITE
        if _mmap(address, size, access, mmap.MAP_PRIVATE | _MAP_FIXED, descriptor, 0) != address:
            raise MemoryError(f"a terrain could not be copied: {os.strerror(ctypes.get_errno())}")
    else:
        pages = np.frombuffer(mmap.mmap(descriptor, size, access=mmap.ACCESS_COPY), np.uint8)
    return pages


def _arrays_of(nav: NavGrid) -> list[NDArray[Any]]:
    """Those that an editor changes, each of one dimension."""
    by_cell = nav.blocked.ravel(), nav.cells.labels, nav.cells.marks
    return [*by_cell, nav.chunks, nav.areas, nav.portals, nav.patches, nav.costs]


def _with_arrays(nav: NavGrid, arrays: list[NDArray[Any]]) -> NavGrid:
    blocked, labels, marks, chunks, areas, portals, patches, costs = arrays
    return nav._replace(
        blocked=blocked.reshape(nav.blocked.shape),
        cells=nav.cells._replace(labels=labels, marks=marks),
        chunks=chunks,
        areas=areas,
        portals=portals,
        patches=patches,
        costs=costs,
        scratch=new_scratch(len(costs)),
        work=np.zeros(1, np.int64),
    )
