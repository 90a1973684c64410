"""Finds Numba a cache for kernels, even if the install and the home folder are read-only."""

import os
import tempfile
from pathlib import Path

import shard


def provide_cache(scratch: Path) -> bool:
    """Return whether the kernels will be kept after this run. If not, they go in `scratch`."""
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    places = [Path(shard.__file__).with_name("__pycache__"), Path(user_cache, "numba")]
    if named := os.environ.get("NUMBA_CACHE_DIR"):
        os.environ["NUMBA_CACHE_DIR"] = os.path.abspath(named)  # actors have another working folder
        places.insert(0, Path(named))
    if any(map(_is_writable, places)):
        return True
    os.environ["NUMBA_CACHE_DIR"] = str(scratch / "kernels")
    return False


def _is_writable(folder: Path) -> bool:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return False
    return True
