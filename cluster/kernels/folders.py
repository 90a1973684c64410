"""Finds the kernels a cache, even if the install and the home folder are read-only."""

import os
from pathlib import Path

from shard.compile_options import SCRATCH_VARIABLE


def provide_cache(scratch: Path) -> None:
    """Have this process and its children fall back on `scratch`. Call it before importing Numba."""
    if named := os.environ.get("NUMBA_CACHE_DIR"):
        os.environ["NUMBA_CACHE_DIR"] = os.path.abspath(named)  # actors have another working folder
    os.environ.setdefault(SCRATCH_VARIABLE, str(scratch / "kernels"))
