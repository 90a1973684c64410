"""`worldshard dev`: runs the world in this process, and says where it is."""

from typing import Any

from cluster.cli.terminal import say
from cluster.cli.world_summary import announce
from cluster.config import WorldConfig
from cluster.config.auth_keys import key_warnings
from cluster.dev.world import DevWorld
from cluster.run.development import DevFiles
from cluster.run.files import RunFiles


def develop(on_disk: WorldConfig, fresh: bool, began: float) -> None:
    world = DevFiles(on_disk).world_for(fresh)
    for warning in key_warnings(world):
        say(warning, stderr=True)

    def on_started(status: dict[str, Any]) -> None:
        announce(world, status, began, str(RunFiles(world).log))
        if fresh:
            say("This is a fresh world, which is dropped when it stops.")
        elif world.dev_store:
            say("The world file names PostgreSQL or a cluster, so dev has this store of its own.")
        say(f"{'Save a file to reload the game. ' * bool(world.path)}Stop it with Ctrl-C.")

    DevWorld(world, on_started).run()
    say(f"World {world.name!r} is {'stopped' if fresh else 'saved and stopped'}.")
