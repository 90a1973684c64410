"""Worlds for the browser to visit: `worldshard dev` on free ports."""

import json
import shutil
import tomllib
from contextlib import contextmanager
from pathlib import Path

from benchmarks.dev_process import DevProcess
from benchmarks.live import free_ports

EXAMPLES = Path(__file__).parents[2] / "examples"
SMALL = {"width": 400, "height": 400}


@contextmanager
def dev_world(folder, game="demo", settings=None):
    """Runs a game in `folder`, and yields its `DevProcess`.

    `game` is "demo", an example's name, the path of a game's file, or None if the folder has its
    world file already. `settings` changes that file, as in `{"game": {"wolves": 1}}`.
    """
    file = folder / "world.toml"
    if game == "demo":
        tables = {"world": {"name": "demo", "game": "demo", **SMALL}, "game": {"npcs": 0}}
    elif isinstance(game, Path):
        shutil.copy(game, folder / "game.py")
        tables = {"world": {"name": game.stem, "game": "game.py", **SMALL}}
    else:
        if game is not None:
            left_out = shutil.ignore_patterns("state", "__pycache__")
            shutil.copytree(EXAMPLES / game, folder, ignore=left_out, dirs_exist_ok=True)
        tables = tomllib.loads(file.read_text())
    tables.setdefault("cluster", {"shards": 4})
    port = free_ports(2)
    for changes in (settings or {}, {"gateway": {"port": port}, "metrics": {"port": port + 1}}):
        for table, keys in changes.items():
            tables.setdefault(table, {}).update(keys)
    file.write_text("".join(f"{name} = {as_toml(keys)}\n" for name, keys in tables.items()))
    with DevProcess(folder, port) as world:
        world.expect("Stop it with Ctrl-C")
        yield world


def as_toml(value):
    if isinstance(value, dict):
        pairs = (f"{json.dumps(key)} = {as_toml(item)}" for key, item in value.items())
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(as_toml, value))}]"
    return json.dumps(value)
