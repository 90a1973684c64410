"""Finds a running world whose file may have been spoiled since `up`.

A slip in an edit must not keep whoever is on call from seeing, scaling or stopping the world.
"""

from collections.abc import Callable
from pathlib import Path

from cluster.config import WorldConfig, find_world
from cluster.config.world import DEFAULT_FILE, read_world
from cluster.errors import UserError
from cluster.run.files import RunFiles

_WHEREABOUTS = {("world", "name"), ("cluster", "store"), ("cluster", "address")}


def find_running_world(path: Path | None, warn: Callable[[str], None]) -> WorldConfig:
    """If the file is wrong, the world has only the keys that say where it runs."""
    try:
        return find_world(path)
    except UserError as mistake:
        try:
            world = read_world(path or DEFAULT_FILE, only=_WHEREABOUTS)
            run = RunFiles(world).read()
            named = "name" in world.file.world.model_fields_set and world.ray_address()
        except UserError:
            raise mistake from None
        # The slip may be in one of those keys, whose default could lead to another world.
        if not (run.file == str(world.path) if run else named):
            raise
        warn(f"Mend this before the next `up`: {mistake}")
        return world
