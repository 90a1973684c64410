"""Declared properties: the stored state of an entity, and who is shown each part of it."""

from enum import Enum
from typing import Any, NoReturn, TypeVar, cast

from shard.schema.errors import GameError
from shard.schema.read_only import SCALARS, changeable

T = TypeVar("T")

FormerNames = str | tuple[str, ...]
"""What a property was called before, and may still be stored as."""


class Audience(Enum):
    PUBLIC = "public"
    TEAM = "team"
    OWNER = "owner"
    SERVER = "server"


def public(default: T, *, formerly: FormerNames = ()) -> T:
    """A property that everyone who sees the entity is shown."""
    return cast(T, Property(Audience.PUBLIC, default, formerly))


def team(default: T, *, formerly: FormerNames = ()) -> T:
    """A property that is shown to those of the entity's team who see it, and to its own client."""
    return cast(T, Property(Audience.TEAM, default, formerly))


def owner(default: T, *, formerly: FormerNames = ()) -> T:
    """A property that only the player's own client is shown."""
    return cast(T, Property(Audience.OWNER, default, formerly))


def server(default: T, *, formerly: FormerNames = ()) -> T:
    """A property that no client is shown."""
    return cast(T, Property(Audience.SERVER, default, formerly))


class Property:
    """Reads and writes go to the transaction, which keeps them only if the handler returns."""

    def __init__(self, audience: Audience, default: object, formerly: FormerNames) -> None:
        self.formerly = (formerly,) if isinstance(formerly, str) else tuple(formerly)
        self.audience = audience
        self.default = default

    def __call__(self, *_: object) -> NoReturn:
        raise GameError(
            "a property of this class hides the function of the same name; declare it last, "
            "or write the function as worldshard.team or worldshard.owner"
        )

    def __set_name__(self, cls: type, name: str) -> None:
        self._name = name

    def __get__(self, entity: Any, cls: type) -> Any:
        return self if entity is None else entity._current_transaction.read(self._name)

    def __set__(self, entity: Any, value: object) -> None:
        if type(value) not in SCALARS:
            value = changeable(value)
        entity._current_transaction.writes[self._name] = value
