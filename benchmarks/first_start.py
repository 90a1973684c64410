"""Measures starts with no kernel cached: `python -m benchmarks.first_start [NAME ...]`.

Each gets an empty `NUMBA_CACHE_DIR`. Times are by the clock, so the machine must be idle.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.figures import show
from benchmarks.live import live_world


def _seconds(folder: Path, *arguments: str) -> float:
    began = time.monotonic()
    subprocess.run([sys.executable, "-m", *arguments], cwd=folder, check=True, capture_output=True)
    return time.monotonic() - began


def first_up(_: Path) -> None:
    with live_world() as world:
        show("seconds from the first `up` to /healthz", world.start_seconds, most=55)


def first_test(folder: Path) -> None:
    _seconds(folder, "worldshard", "new", "game")
    show("seconds for a new game's first test", _seconds(folder / "game", "pytest"), most=25)


def first_compile(folder: Path) -> None:
    seconds = _seconds(folder, "worldshard", "compile")
    print(f"`worldshard compile` takes {seconds:.1f} s")


STARTS = {"up": first_up, "test": first_test, "compile": first_compile}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(STARTS))
    names = parser.parse_args().names
    if unknown := sorted({*names} - {*STARTS}):
        parser.error(f"there is no start {', '.join(unknown)}; see --help")
    for name in names or STARTS:
        with tempfile.TemporaryDirectory() as folder:
            os.environ["NUMBA_CACHE_DIR"] = str(Path(folder, "kernels"))
            STARTS[name](Path(folder))


if __name__ == "__main__":
    main()
