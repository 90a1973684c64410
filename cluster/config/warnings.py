"""Warnings about a world file that is valid, but is probably not what its author meant."""

import codecs
import os
from collections.abc import Iterator
from contextlib import suppress

from cluster.config.world import WorldConfig

_NAME_THE_GAME = 'name your game under [world], as in game = "{}", or write game = "demo"'


def config_warnings(world: WorldConfig) -> Iterator[str]:
    if world.path is None:
        return
    if "game" not in world.file.world.model_fields_set:
        yield from _demo_by_default(world)
    if world.file.auth.secret_file is not None:
        yield from _secret_saved_as_utf_16(world, world.file.auth.secret_file)


def _demo_by_default(world: WorldConfig) -> Iterator[str]:
    games = ("game.py", f"{world.name}.py")
    game = next((name for name in games if os.path.isfile(world.folder / name)), None)
    tables = world.source.parse()
    if not world.source.text.strip():
        cause = "is empty"
    elif not tables:
        cause = "has only comments"
    elif not any(tables.values()):
        cause = "sets no key in any table"
    elif game is not None:
        cause = f"does not name the {game} beside it"
    else:
        return
    advice = _NAME_THE_GAME.format(game or "game.py")
    yield f"{world.source.name} {cause}, so this world runs the built-in demo; {advice}"


def _secret_saved_as_utf_16(world: WorldConfig, name: str) -> Iterator[str]:
    """Windows PowerShell's `>` does that. A secret is bytes, so it is used as it stands."""
    path = world.resolve(name)
    if not os.path.isfile(path):  # to read from a pipe would use the secret up
        return
    with suppress(OSError), path.open("rb") as file:
        if file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
            yield (
                f"{name} seems to be saved as UTF-16, and its bytes are the secret, so tokens "
                "signed with its text will be refused; save it as UTF-8"
            )
