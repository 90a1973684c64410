"""How soon `worldshard dev` can be played, and shows a save: `python -m benchmarks.dev`."""

import argparse
import asyncio
import inspect
import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import psutil

from benchmarks.dev_process import DevProcess, add_free_ports
from cluster.cli.new import write_starter
from shard.builtin_games import demo
from worldshard.client import connect

EXAMPLES = Path(__file__).parents[1] / "examples"


def write_starter_game(folder: Path) -> Path:
    write_starter(folder)
    return folder / "game.py"


def write_rpg(folder: Path) -> Path:
    skipped = shutil.ignore_patterns("state", "__pycache__")
    shutil.copytree(EXAMPLES / "rpg", folder, ignore=skipped, dirs_exist_ok=True)
    return folder / "rpg.py"


def write_demo(folder: Path) -> Path:
    (folder / "world.toml").write_text('[world]\ngame = "town.py"\n[game]\nnpcs = 2000\n')
    (game := folder / "town.py").write_text(inspect.getsource(demo))
    return game


GAMES = {"starter": write_starter_game, "rpg": write_rpg, "demo": write_demo}


async def measure(write: Callable[[Path], Path], folder: Path, saves: int) -> str:
    """A save counts as shown at a client's first frame after the new code has run a tick."""
    game, port = write(folder), add_free_ports(folder / "world.toml")
    source, began, delays = game.read_text(), time.monotonic(), []
    with DevProcess(folder, port) as dev:
        await asyncio.to_thread(dev.expect, "is up")
        async with connect(dev.url, name="ann") as client:
            start, process = time.monotonic() - began, psutil.Process(dev.process.pid)
            start_cpu = sum(process.cpu_times()[:2])
            for number in range(saves):
                await asyncio.sleep(0.5)
                began = time.monotonic()
                game.write_text(f"{source}\nSAVE = {number}\n")
                await asyncio.to_thread(dev.expect, "reloaded")
                tick = client.tick
                async for frame in client:
                    if frame.tick > tick:
                        break
                delays.append(time.monotonic() - began)
            megabytes = process.memory_info().rss / 1e6
    return (
        f"playable after {start:.1f} s (4), {start_cpu:.1f} s of it CPU; {megabytes:.0f} MB (400); "
        f"a save shows after {median(delays):.2f} s, at worst {max(delays):.2f} (1)"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--saves", type=int, default=10)
    saves = parser.parse_args().saves
    for name, write in GAMES.items():
        for count in (1, saves):  # the first run fills the cache of kernels
            with tempfile.TemporaryDirectory() as folder:
                result = asyncio.run(measure(write, Path(folder), count))
        print(f"{name:8}{result}", flush=True)


if __name__ == "__main__":
    main()
