"""A game's description as typed records. It may come from another machine, so it is checked."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from cluster.errors import UserError

Scalar = bool | int | float | str | None
Limit = int | float | None


class Type(Struct, frozen=True):
    """Each sort of type uses only some of the fields."""

    type: Literal[
        "null",
        "bool",
        "int",
        "float",
        "str",
        "bytes",
        "any",
        "list",
        "tuple",
        "map",
        "choice",
        "union",
        "named",
    ]
    item: "Type | None" = None
    items: "tuple[Type, ...]" = ()
    names: tuple[str, ...] = ()
    key: "Type | None" = None
    value: "Type | None" = None
    values: tuple[Scalar, ...] = ()
    options: "tuple[Type, ...]" = ()
    name: str = ""
    min: Limit = None
    max: Limit = None
    above: Limit = None
    below: Limit = None
    format: str | None = None

    @property
    def parts(self) -> tuple["Type", ...]:
        """The types directly inside it: a list's item, a map's key and value, and so on."""
        return (*filter(None, (self.item, self.key, self.value)), *self.items, *self.options)


class Field(Struct, frozen=True):
    name: str
    type: Type
    optional: bool = False
    may_be_absent: bool = False
    default: Scalar | msgspec.UnsetType = msgspec.UNSET


class Property(Struct, frozen=True):
    name: str
    type: Type
    audience: Literal["public", "team", "owner"]


class Command(Struct, frozen=True):
    name: str
    arguments: tuple[Field, ...]
    result: Type
    doc: str | None = None


class Kind(Struct, frozen=True):
    name: str
    player: bool
    bases: tuple[str, ...]
    properties: tuple[Property, ...]
    commands: tuple[Command, ...]


class Event(Struct, frozen=True):
    name: str
    class_name: str = msgspec.field(name="class")
    fields: tuple[Field, ...]
    doc: str | None = None


class Member(Struct, frozen=True):
    name: str
    value: Scalar


class NamedType(Struct, frozen=True):
    name: str
    type: Literal["record", "enum"]
    fields: tuple[Field, ...] = ()
    members: tuple[Member, ...] = ()
    flags: bool = False


class Description(Struct, frozen=True, dict=True):
    fingerprint: Annotated[str, Meta(pattern=r"^[0-9a-f]+\Z")]
    kinds: tuple[Kind, ...]
    events: tuple[Event, ...]
    types: tuple[NamedType, ...]

    @cached_property
    def named(self) -> dict[str, NamedType]:
        return {each.name: each for each in self.types}

    @cached_property
    def players(self) -> list[Kind]:
        return [kind for kind in self.kinds if kind.player]

    def family(self, base: Kind) -> list[Kind]:
        """A kind and all its subclasses."""
        return [kind for kind in self.kinds if kind is base or base.name in kind.bases]

    def constants(self, given: Type) -> list[Scalar] | None:
        """Every value of a `Literal` or an enum. None for any other type, and for flags."""
        if given.type == "choice":
            return list(given.values)
        named = self.named[given.name] if given.type == "named" else None
        if named and named.type == "enum" and not named.flags:
            return [member.value for member in named.members]
        return None

    def may_be_text(self, given: Type) -> bool:
        """A client can send a map only if this holds for its keys."""
        return (
            given.type in ("str", "any")
            or any(isinstance(value, str) for value in self.constants(given) or ())
            or any(map(self.may_be_text, given.options))
        )

    def within(self, types: Iterable[Type]) -> Iterator[Type]:
        """These types and all that they hold at any depth. Each record is entered once."""
        waiting, entered = list(types), set()
        while waiting:
            yield (each := waiting.pop())
            waiting += each.parts
            if each.type == "named" and each.name not in entered:
                entered.add(each.name)
                waiting += (field.type for field in self.named[each.name].fields)


def read_description(plain: object) -> Description:
    try:
        game = msgspec.convert(plain, Description)
        _check(game)
    except (ValueError, msgspec.ValidationError, RecursionError) as error:
        raise UserError(
            f"cannot read the game's description ({error}); use the world's version of worldshard"
        ) from None
    return game


def _check(game: Description) -> None:
    commands = [command for kind in game.kinds for command in kind.commands]
    known: set[str] = set()
    for named in game.types:
        _check_types([field.type for field in named.fields], known)
        known.add(named.name)
    types = [
        *(each.type for kind in game.kinds for each in kind.properties),
        *(field.type for command in commands for field in command.arguments),
        *(command.result for command in commands),
        *(field.type for event in game.events for field in event.fields),
    ]
    _check_types(types, known)
    kinds = {kind.name for kind in game.kinds}
    if lacking := {base for kind in game.kinds for base in kind.bases} - kinds:
        raise ValueError(f"there is no kind {min(lacking)!r}")


def _check_types(types: Iterable[Type], known: set[str]) -> None:
    for each in types:
        if each.type == "named" and each.name not in known:
            raise ValueError(f"there is no type {each.name!r}")
        if len(each.parts) != {"list": 1, "map": 2}.get(each.type, len(each.parts)):
            raise ValueError(f"a {each.type} does not say what it holds")
        _check_types(each.parts, known)
