"""Measures starts with no kernel cached: `python -m benchmarks.first_start [NAME ...]`.

Each gets an empty `NUMBA_CACHE_DIR`. Times are by the clock, so the machine must be idle. Beside
each is the CPU time of all its processes, which depends less on that.
"""

import argparse
import asyncio
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from benchmarks.dev_process import DevProcess, add_free_ports
from benchmarks.figures import show
from benchmarks.live import live_world
from cluster.cli.new import write_starter
from worldshard.client import connect


def _cpu_seconds(*roots: psutil.Process) -> float:
    """Of these processes and their descendants, living or ended."""
    family = {member for root in roots for member in (root, *root.children(recursive=True))}
    return sum(sum(member.cpu_times()[:4]) for member in family)


def _time_module(name: str, folder: Path, *arguments: str, most: float | None = None) -> None:
    began, before = time.monotonic(), _cpu_seconds(psutil.Process())
    subprocess.run([sys.executable, "-m", *arguments], cwd=folder, check=True, capture_output=True)
    _show(name, time.monotonic() - began, _cpu_seconds(psutil.Process()) - before, most)


def _show(name: str, seconds: float, cpu: float, most: float | None) -> None:
    show(f"seconds for {name}", seconds, most=most, beside=f"{cpu:.1f} s of CPU")


def first_up(_: Path) -> None:
    before = _cpu_seconds(psutil.Process())
    with live_world() as world:
        cpu = _cpu_seconds(psutil.Process(), *world.processes()) - before
        _show("`up`, to /healthz", world.start_seconds, cpu, most=55)


def first_dev(folder: Path) -> None:
    async def play(url: str) -> None:
        async with connect(url, name="ann") as client:
            await anext(aiter(client))

    write_starter(folder)
    began = time.monotonic()
    with DevProcess(folder, add_free_ports(folder / "world.toml")) as dev:
        dev.expect("is up")
        asyncio.run(play(dev.url))
        cpu = _cpu_seconds(psutil.Process(dev.process.pid))
        _show("`dev`, to a client's frame", time.monotonic() - began, cpu, most=25)


def first_test(folder: Path) -> None:
    write_starter(folder)
    _time_module("a new game's tests", folder, "pytest", most=25)


def first_compile(folder: Path) -> None:
    _time_module("`compile`", folder, "worldshard", "compile")


STARTS = {"up": first_up, "dev": first_dev, "test": first_test, "compile": first_compile}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(STARTS))
    names = parser.parse_args().names
    if unknown := sorted({*names} - {*STARTS}):
        parser.error(f"there is no start {', '.join(unknown)}; see --help")
    for name in names or STARTS:
        with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as kernels:
            os.environ["NUMBA_CACHE_DIR"] = kernels
            STARTS[name](Path(folder))


if __name__ == "__main__":
    main()
