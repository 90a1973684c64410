"""The keys of a world file that a deploy can change. Only regions and workers read them."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from cluster.config.schema import KEYS, WorldFile
from cluster.config.world import WorldConfig
from cluster.errors import UserError

_TABLES = "view", "camera", "movement", "bandwidth", "game"
_OF_THE_WORLD = (
    *("game", "seed", "max_speed"),
    *("tick_budget", "handler_timeout", "max_entities", "max_spawns"),
)
_OF_A_MAP = "rooms", "close_after"


def with_live_keys(running: WorldConfig, new: WorldConfig) -> WorldConfig:
    """The world as it runs once `new` is deployed."""
    old = running.file
    if new.file.world.game != old.world.game and "game" not in new.file.world.model_fields_set:
        raise UserError(  # as when the file is half written
            f"{new.source.name} no longer names a game, so the built-in one would replace "
            f"{old.world.game}; set world.game"
        )
    maps = {
        name: _updated(table, new.file.maps.get(name, table), _OF_A_MAP)
        for name, table in old.maps.items()
    }
    world = _updated(old.world, new.file.world, _OF_THE_WORLD)
    file = _updated(old, new.file, _TABLES).model_copy(update={"world": world, "maps": maps})
    return replace(running, source=new.source, file=file)


def live_values(file: WorldFile) -> str:
    """Equal for two files if they agree in every key that a deploy can change."""
    maps = [(name, *(getattr(m, key) for key in _OF_A_MAP)) for name, m in file.maps.items()]
    world = [getattr(file.world, key) for key in _OF_THE_WORLD]
    return repr((world, maps, [getattr(file, table) for table in _TABLES]))


def keys_needing_restart(running: WorldConfig, new: WorldConfig) -> list[str]:
    return [*_differences(with_live_keys(running, new).file, new.file)]


def _differences(one: WorldFile, other: WorldFile) -> Iterator[str]:
    for table, keys in KEYS.items():
        ours, theirs = getattr(one, table), getattr(other, table)
        yield from (f"{table}.{key}" for key in keys if getattr(ours, key) != getattr(theirs, key))
    for name in one.maps | other.maps:
        ours, theirs = one.maps.get(name), other.maps.get(name)
        if ours is None or theirs is None or dict(ours) != dict(theirs):
            yield f"maps.{name}"


def _updated(old: Any, new: Any, keys: tuple[str, ...]) -> Any:
    return old.model_copy(update={key: getattr(new, key) for key in keys})
