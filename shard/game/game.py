"""The game object: what a world does as a whole."""

import inspect
import logging
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, ClassVar, NotRequired, TypeVar, get_origin

from shard.game.api_base import ApiBase
from shard.game.entity import Player
from shard.game.transaction import NO_TRANSACTION
from shard.maps import MAIN, Maps, MapSettings
from shard.schema.errors import GameError, Refused
from shard.schema.migrations import is_taken
from shard.schema.property_types import Check, annotations_of, fields_form, strict_form
from shard.schema.read_only import outside_handlers, share_attributes, shared
from shard.settings import WorldSettings
from shard.terrain import Terrain

log = logging.getLogger("worldshard.game")

F = TypeVar("F", bound=Callable[..., Any])

_TERRAIN_OF = "_worldshard_terrain_of"


@dataclass(frozen=True, slots=True)
class Login:
    name: str
    """A guest's name, or the `sub` of a token."""
    options: Mapping[str, Any]
    """Whatever the client sent. Check it before you trust it."""
    guest: bool = True
    claims: Mapping[str, Any] = field(default_factory=dict)
    """Those of the token, which the gateway has verified."""


class Game(ApiBase):
    """Derive one class from this. Each shard has its own copy, so keep no state on it.

    Annotated class attributes are settings, which the world file's `[game]` table sets. A game
    that declares none takes any table, and reads it from `options`.
    """

    share_description = False
    """Whether players may ask for the game's description although the world is not local."""

    def __init__(self, settings: WorldSettings) -> None:
        self.width = settings.width
        self.height = settings.height
        self.options = settings.game
        self.local = settings.local
        """Whether only this machine can reach the world, so that cheats do no harm."""
        cls = type(self)
        declared = {}
        for name, hint in annotations_of(cls).items():
            if (get_origin(hint) or hint) is not ClassVar and not name.startswith("_"):
                form = strict_form(hint, f"{cls.__name__}.{name}")
                declared[name] = NotRequired[form] if is_taken(cls, name) else form
        if not declared:
            return
        keys = ", ".join(declared)
        if unknown := [key for key in settings.game if key not in declared]:
            raise GameError(f"[game] has an unknown key {unknown[0]!r}; this game takes {keys}")
        try:
            check = Check(fields_form(declared), "[game] key")
            vars(self).update(check.from_outside(dict(settings.game)))
        except ValueError as error:
            raise GameError(str(error)) from None

    if not TYPE_CHECKING:  # a checker that saw it would take any name for an attribute

        def __setattr__(self, name, value):
            if name != "_current_transaction":
                _check_unsealed(self, name)
            super().__setattr__(name, value)

        def __delattr__(self, name):
            _check_unsealed(self, name)
            super().__delattr__(name)

    def populate(self) -> None:
        """Spawn what a new world starts with. It runs once in the world's life."""

    def terrain(self, layer: int) -> Terrain | None:
        """The walls of a layer of the map `main`, if any. It must give the same every time."""
        return None

    def admit(self, login: Login) -> None:
        """Runs at each login, before all else. Raise `Refused` to turn it down."""

    def new_player(self, login: Login) -> Player:
        """Make the entity of an account's first login, or raise `Refused`."""
        raise Refused("this game takes no players")


def terrain_of(*maps: str) -> Callable[[F], F]:
    """Mark the game's method for the terrain of these maps, as `terrain` is for `main`."""
    if not (maps and all(isinstance(name, str) for name in maps)):
        raise GameError('@terrain_of takes the names of maps, as in @terrain_of("crypt")')

    def mark(method: F) -> F:
        setattr(method, _TERRAIN_OF, maps)
        return method

    return mark


def terrain_methods(game: type[Game]) -> dict[str, str]:
    """By map: the name of the method that gives its terrain."""
    methods = {MAIN.map: "terrain"}
    marks: dict[str, tuple[str, ...]] = {}
    for parent in reversed(game.__mro__):  # an override keeps the mark, unless it has its own
        for name, member in vars(parent).items():
            if maps := inspect.getattr_static(member, _TERRAIN_OF, ()):
                marks[name] = maps
    for name, maps in marks.items():
        for map_name in maps:
            if methods.setdefault(map_name, name) != name:
                raise GameError(
                    f"{name} and {methods[map_name]} both give the terrain of {map_name}"
                )
    return methods


def seal(game: Game) -> None:
    """Make the game object read-only, with all that it holds."""
    share_attributes([game])
    for name in dict.fromkeys(terrain_methods(type(game)).values()):
        vars(game)[name] = outside_handlers(getattr(game, name))  # it may cache on the game
    game._current_transaction = NO_TRANSACTION


def _check_unsealed(game: Game, name: str) -> None:
    if "_current_transaction" in vars(game):
        raise AttributeError(
            f"{type(game).__name__}.{name} would differ between shards and be lost in a "
            "crash; keep it in a Service"
        )


class _SharedProperty(cached_property[Any]):
    """A `cached_property` of the game object, whose value all handlers will be given."""

    def __get__(self, game: Any, owner: type | None = None) -> Any:
        if game is None:
            return self
        value = vars(game)[self.attrname] = shared(self.func(game))
        return value


def seal_class(game: type[Game]) -> None:
    """Make what a game's class and its bases hold read-only."""
    share_attributes(game.__mro__)
    for parent in game.__mro__:
        for name, member in vars(parent).items():
            if type(member) is cached_property and not name.startswith("_"):
                member.__class__ = _SharedProperty


def terrains_of(
    game: Game, maps: Maps, untimed: Callable[[], AbstractContextManager[None]]
) -> Callable[[str, int], Terrain | None]:
    """The terrain of a map's layer, remembered. Where that fails, nothing can walk."""

    @lru_cache(maxsize=1024)
    def terrain(map_name: str, layer: int) -> Terrain | None:
        try:
            with untimed():
                return checked_terrain(game, maps[map_name], layer)
        except Exception:
            text = "nothing can walk on layer %d of the map %s, since the game gives no terrain"
            log.exception(text, layer, map_name)
            return Terrain([[True]])

    return terrain


def checked_terrain(game: Game, of: MapSettings, layer: int) -> Terrain | None:
    method = terrain_methods(type(game)).get(of.name)
    terrain: Terrain | None = getattr(game, method)(layer) if method else None
    if terrain is not None:
        x0, y0, x1, y1 = terrain.bounds
        if min(x0, y0) < 0 or x1 > of.width + 1e-6 or y1 > of.height + 1e-6:
            raise ValueError(
                f"the terrain of layer {layer}, {terrain.bounds}, is not on the map {of.name}"
            )
    return terrain
