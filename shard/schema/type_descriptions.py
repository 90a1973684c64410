"""Describes annotations as plain data, by the forms in which clients send and get their values.

`docs/reference/description.md` gives the format.
"""

import math
from collections.abc import Iterable
from enum import Enum, Flag
from types import NoneType, UnionType
from typing import (
    Annotated,
    Any,
    Literal,
    NewType,
    NotRequired,
    Required,
    Union,
    get_args,
    get_origin,
)

from typing_extensions import is_typeddict

from shard.schema.plain_forms import AS_SECONDS, READERS
from shard.schema.property_types import annotations_of
from shard.schema.records import is_named_tuple
from shard.schema.typed_forms import declared_fields

Described = dict[str, Any]

ANY: Described = {"type": "any"}

_SCALARS: dict[object, Described] = {
    **{nothing: {"type": "null"} for nothing in (None, NoneType)},
    **{scalar: {"type": scalar.__name__} for scalar in (bool, int, float, str, bytes)},
    **{c: {"type": "str", "format": c.__name__.lower()} for c in READERS},
    AS_SECONDS: {"type": "float", "format": "seconds"},
}

_LIMITS = {
    "ge": "min",
    "le": "max",
    "gt": "above",
    "lt": "below",
    "min_length": "min_length",
    "max_length": "max_length",
}
"""By pydantic's names for them."""


def is_json_scalar(value: object) -> bool:
    """Whether both JSON and msgpack can hold it, as they must all of a description."""
    if type(value) is int:
        return -(1 << 63) <= value < 1 << 64
    if type(value) is str:
        return value == value.encode(errors="replace").decode()
    return math.isfinite(value) if type(value) is float else type(value) in (NoneType, bool)


def union_of(described: Iterable[Described]) -> Described:
    options: list[Described] = []
    for option in (o for each in described for o in each.get("options", [each])):
        if option not in options:
            options.append(option)
    if ANY in options:
        return ANY
    return options[0] if len(options) == 1 else {"type": "union", "options": options}


class TypeDescriber:
    """Takes only annotations that `strict_form` has accepted."""

    def __init__(self) -> None:
        self.named: list[Described] = []
        """The records and enums so far, each after those that it uses."""
        self._names: dict[type, str] = {}

    def describe(self, annotation: Any) -> Described:
        origin, parts = get_origin(annotation), get_args(annotation)
        if origin is None and annotation in _SCALARS:
            return _SCALARS[annotation]
        if isinstance(annotation, NewType):
            return self.describe(annotation.__supertype__)
        if origin is Annotated:
            return _limited(self.describe(parts[0]), _limits(parts[1:]))
        if origin is Literal:
            return _choice([part.value if isinstance(part, Enum) else part for part in parts])
        if origin in (Union, UnionType):
            return union_of(map(self.describe, parts))
        if origin is tuple and ... not in parts and (parts or annotation == tuple[()]):
            return {"type": "tuple", "items": [*map(self.describe, parts)]}
        if origin is dict:
            key, value = [*map(self.describe, parts), ANY][:2]
            return {"type": "map", "key": key, "value": value}
        if origin is not None:
            return {"type": "list", "item": self.describe(parts[0]) if parts else ANY}
        if is_named_tuple(annotation):
            fields = self.fields_of(annotation)
            items, names = ([field[key] for field in fields] for key in ("type", "name"))
            return {"type": "tuple", "items": items, "names": names}
        if issubclass(annotation, Enum):
            return self._enum(annotation)
        return self._named(annotation, {"type": "record", "fields": self.fields_of(annotation)})

    def field(self, name: str, annotation: Any, *, optional: bool) -> Described:
        return {"name": name, "type": self.describe(annotation), "optional": optional}

    def fields_of(self, cls: Any) -> list[Described]:
        if not is_typeddict(cls):
            return [
                self.field(name, f.annotation, optional=bool(f.default or not f.is_argument))
                for name, f in declared_fields(cls, cls.__name__).items()
            ]
        fields = []
        for name, hint in annotations_of(cls).items():
            origin = get_origin(hint)
            optional = name not in cls.__required_keys__ or origin is NotRequired
            annotation = get_args(hint)[0] if origin in (NotRequired, Required) else hint
            field = self.field(name, annotation, optional=optional)
            fields.append(field | {"may_be_absent": True} if optional else field)
        return fields

    def _enum(self, cls: type[Enum]) -> Described:
        if not cls.__members__:  # a base, which stands for the members of any subclass
            return ANY
        is_flags = issubclass(cls, Flag)
        members = dict(cls.__members__) if is_flags else {member.name: member for member in cls}
        if not all(is_json_scalar(member.value) for member in members.values()):
            return _choice([member.value for member in cls])
        listed = [{"name": name, "value": member.value} for name, member in members.items()]
        return self._named(cls, {"type": "enum", "flags": is_flags, "members": listed})

    def _named(self, cls: type, definition: Described) -> Described:
        if cls not in self._names:
            name, number = cls.__name__, 1
            while name in self._names.values():  # a namesake from another module
                name = f"{cls.__name__}{(number := number + 1)}"
            self._names[cls] = name
            self.named.append({"name": name, **definition})
        return {"type": "named", "name": self._names[cls]}


def _choice(values: list[Any]) -> Described:
    if all(map(is_json_scalar, values)):
        return {"type": "choice", "values": values}
    return union_of(_SCALARS[type(value)] for value in values)


def _limited(described: Described, limits: Described) -> Described:
    """Limits on a union hold for each of its options."""
    if described["type"] == "union":
        return union_of(_limited(option, limits) for option in described["options"])
    return described if described["type"] == "null" else described | limits


def _limits(metadata: Iterable[object]) -> Described:
    limits: Described = {}
    for part in metadata:
        if isinstance(within := getattr(part, "metadata", None), list):  # as `Field` has them
            limits |= _limits(within)
        for attribute, key in _LIMITS.items():
            value = getattr(part, attribute, None)
            if type(value) in (int, float) and is_json_scalar(value):
                limits[key] = value
    return limits
