"""`worldshard backup` and `worldshard restore`."""

from functools import partial
from pathlib import Path

from cluster.cli.terminal import say
from cluster.config import WorldConfig
from cluster.errors import UserError
from cluster.run.development import with_running_store
from cluster.run.files import RunFiles
from cluster.store.backup import back_up, restore


def back_up_world(world: WorldConfig, file: Path, overwrite: bool) -> None:
    if file.resolve() in map(world.state_file, ("lock", "run", "log", "key", "code")):
        raise UserError(f"{file} is one of the world's own files; name another")
    if (world := with_running_store(world)).dev_store:
        say(f"This is the world that `worldshard dev` runs, in {world.store}.", stderr=True)
    entities = back_up(world.store, world.settings, file, overwrite, partial(say, stderr=True))
    megabytes = file.stat().st_size / 1e6
    say(f"World {world.name!r} is backed up in {file}: {entities:,} entities, {megabytes:.1f} MB.")


def restore_world(world: WorldConfig, file: Path, replace: bool) -> None:
    lock = RunFiles(world).acquire(timeout=0.5)
    if lock is None:
        raise UserError(f"world {world.name!r} is running; stop it with {world.command('down')}")
    with lock:
        entities = restore(world.store, world.settings, file, replace)
    say(
        f"World {world.name!r} is restored to {world.store}: {entities:,} entities. "
        f"Start it with {world.command('up')}."
    )
