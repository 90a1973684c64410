"""A game's description: all that its clients can be shown and can call, as plain data.

`docs/reference/description.md` gives the format.
"""

import inspect
from enum import Enum
from hashlib import blake2b
from types import UnionType
from typing import TYPE_CHECKING, Any, Union, get_args, get_origin

from shard.game.pending import Pending
from shard.schema.encoding import pack
from shard.schema.handlers import Handler, parameters_of
from shard.schema.kinds import Kind
from shard.schema.property_types import annotations_of, strict_form
from shard.schema.type_descriptions import ANY, Described, TypeDescriber, is_json_scalar, union_of

if TYPE_CHECKING:
    from shard.game.rules import Rules


def describe(rules: "Rules") -> Described:
    """Everything is in the order of its names, so that moving code about changes nothing."""
    types = TypeDescriber()
    shown = sorted(filter(_is_described, rules.kinds), key=lambda kind: kind.name)
    classes = {kind.cls for kind in shown}
    game = {
        "kinds": [_kind(kind, classes, types) for kind in shown],
        "events": [
            {"name": name, "class": cls.__name__, "doc": _doc(cls), "fields": types.fields_of(cls)}
            for name, cls in sorted(rules.kinds.events.classes.items())
        ],
        "types": types.named,
    }
    return {"fingerprint": blake2b(pack(_without_docs(game)), digest_size=8).hexdigest(), **game}


def _is_described(kind: Kind) -> bool:
    if kind.is_service:
        return False
    chosen = getattr(kind.cls, "described", None)
    return chosen if isinstance(chosen, bool) else kind.is_player or kind.defaults.get("seen", True)


def _kind(kind: Kind, described: set[type], types: TypeDescriber) -> Described:
    hints = annotations_of(kind.cls)
    audiences = dict.fromkeys(kind.public, "public") | dict.fromkeys(kind.team, "team")
    if kind.is_player:  # nothing else has an owner
        audiences |= dict.fromkeys(kind.owner_only, "owner")
    return {
        "name": kind.name,
        "player": kind.is_player,
        "bases": [base.__name__ for base in kind.cls.__mro__[1:] if base in described],
        "properties": [
            {"name": name, "type": types.describe(hints[name]), "audience": audience}
            for name, audience in sorted(audiences.items())
        ],
        "commands": [_command(kind.commands[name], types) for name in sorted(kind.commands)],
    }


def _command(handler: Handler, types: TypeDescriber) -> Described:
    hints, arguments = annotations_of(handler.method), []
    for parameter in parameters_of(handler.method):
        name, default = parameter.name, parameter.default
        argument = types.field(name, hints[name], optional=default is not parameter.empty)
        default = default.value if isinstance(default, Enum) else default
        arguments.append(argument | {"default": default} if is_json_scalar(default) else argument)
    return {
        "name": handler.name,
        "doc": _doc(handler.method),
        "arguments": arguments,
        "result": _result(hints.get("return", Any), types),
    }


def _result(annotation: Any, types: TypeDescriber) -> Described:
    """A result may have any annotation, since it is not checked against it."""
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin in (Pending, Union, UnionType):
        return union_of(_result(part, types) for part in parts)
    try:
        strict_form(annotation, "result")
        return types.describe(annotation)
    except Exception:  # nothing else looks into its classes, so they may be wrong in any way
        return ANY


def _doc(owner: object) -> str | None:
    doc = owner.__doc__
    if not (isinstance(doc, str) and doc):
        return None
    return inspect.cleandoc(doc).encode(errors="replace").decode()


def _without_docs(value: object) -> object:
    if isinstance(value, dict):
        return {key: _without_docs(part) for key, part in value.items() if key != "doc"}
    return [*map(_without_docs, value)] if isinstance(value, list) else value
