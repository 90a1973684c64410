"""Refuses a game's classes if they would load and then silently not do what their author meant."""

import difflib
import inspect
from typing import Any, ClassVar, Final, get_args, get_origin

from shard.game.entity import Entity, Player
from shard.game.game import Game, terrain_methods
from shard.game.stored_object import Service
from shard.game.table import Table
from shard.game.walker import relocation_of
from shard.schema.errors import GameError
from shard.schema.handlers import mark_of, parameters_of
from shard.schema.kinds import hooks_of, overridden
from shard.schema.migrations import is_taken
from shard.schema.properties import Audience, Property
from shard.schema.property_types import annotations_of
from shard.schema.signatures import signature_of
from shard.schema.tables import TableDeclaration
from shard.views import View

_OTHER_ENGINES_HOOKS = {
    **dict.fromkeys(("on_tick", "on_update"), "start a timer with `every` in on_spawn"),
    **dict.fromkeys(("on_login", "on_connect"), "a player has on_join"),
    **dict.fromkeys(("on_create", "on_init"), "use on_spawn"),
}

_DECLARE_IT = "declare it with public(), team(), owner() or server(), or annotate it as a ClassVar"


def check_game_class(cls: type) -> None:
    for name, member in inspect.getmembers(cls):
        if mark_of(member) or isinstance(member, Property | TableDeclaration):
            raise GameError(
                f"{cls.__name__}.{name}: the game object has no state or handlers; use a Service"
            )
    _check_hooks(cls, Game, ("populate", "admit", "new_player", "terrain"))
    for name in terrain_methods(cls).values():
        _check_signature(cls, name, ["layer"])


def check_entity_class(cls: type, base: type) -> None:
    members, hints = dict(inspect.getmembers(cls)), annotations_of(cls) | annotations_of(base)
    _check_hooks(cls, base, hooks_of(base))
    _check_members(cls, base, members, hints)
    _check_properties(cls, base, members, hints)
    if base is Service and (name := relocation_of(cls)):
        raise GameError(f"{cls.__name__}.{name} would never run, since a service has no place")


def _check_members(cls: type, base: type, members: dict[str, Any], hints: dict[str, Any]) -> None:
    for name, member in members.items():
        where = f"{cls.__name__}.{name}"
        if mark := mark_of(member):
            if is_taken(base, name):
                rename = f' and mark it @command(name="{name}")' if mark == "command" else ""
                raise GameError(f"{where} would hide the entity API's own; rename it{rename}")
            _check_result(annotations_of(member).get("return"), where)
        elif isinstance(member, list | dict | set) and name.islower() and name[0] != "_":
            if name not in hints:
                raise GameError(f"{where} would be shared and not stored; {_DECLARE_IT}")
        elif name == "view" and not isinstance(member, property | Property):
            raise GameError(f"{where} would have no effect; set first_view")
    if type(members["schema_version"]) is not int or members["schema_version"] < 0:
        raise GameError(f"{cls.__name__}.schema_version must be a whole number from 0")
    if not inspect.ismethod(members["migrate"]):
        raise GameError(f"{cls.__name__}.migrate must be a @classmethod of (cls, props, version)")
    if not isinstance(members.get("first_view"), View | None):
        raise GameError(f"{cls.__name__}.first_view must be a View, as in View(20)")


def _check_properties(
    cls: type, base: type, members: dict[str, Any], hints: dict[str, Any]
) -> None:
    properties = {name: m for name, m in members.items() if isinstance(m, Property)}
    tables = [name for name, member in members.items() if isinstance(member, TableDeclaration)]
    for name in tables:
        _check_table(f"{cls.__name__}.{name}", base, name, hints.get(name))
    for name, hint in hints.items():
        if get_origin(hint) is Table and name not in tables:
            raise GameError(f"{cls.__name__}.{name} is a Table, so declare it with table()")
        is_stored = name in properties or name in tables
        undeclared = not is_stored and not is_taken(base, name) and name[0] != "_"
        if undeclared and (get_origin(hint) or hint) not in (ClassVar, Final):
            raise GameError(f"{cls.__name__}.{name} would not be stored; {_DECLARE_IT}")
    for name, declared in properties.items():
        where = f"{cls.__name__}.{name}"
        is_reserved = is_taken(base, name) and not isinstance(getattr(base, name), Property)
        if is_reserved or (name == "at" and base is not Service):
            raise GameError(f"{where}: that name belongs to the entity API; choose another")
        if base is Service and declared.audience is not Audience.SERVER:
            raise GameError(f"{where}: nobody sees a service, so use server()")


def _check_table(where: str, base: type, name: str, hint: Any) -> None:
    if base is not Service:
        raise GameError(f"{where}: only a Service can have a table")
    if is_taken(base, name):
        raise GameError(f"{where}: that name belongs to the entity API; choose another")
    if get_origin(hint) is not Table:
        raise GameError(f"{where} needs the types of its keys and rows, as in Table[str, int]")


def _check_result(hint: Any, where: str) -> None:
    outer = get_origin(hint) or hint
    if isinstance(outer, type) and issubclass(outer, Entity):
        raise GameError(f"{where} returns a {outer.__name__}, which cannot be sent; return its id")
    for part in get_args(hint):
        _check_result(part, where)


def _check_signature(cls: type, name: str, wanted: list[str]) -> None:
    method = getattr(cls, name)
    try:
        parameters_of(method)
        signature_of(method).bind("self", *wanted)
    except (TypeError, AttributeError):
        signature = ", ".join(["self", *wanted])
        raise GameError(f"{cls.__name__}.{name} must be a method of ({signature})") from None


def _check_hooks(cls: type, base: type, hooks: tuple[str, ...]) -> None:
    for name in overridden(cls, base, hooks):
        _check_signature(cls, name, [p.name for p in parameters_of(getattr(base, name))])
    for name, member in inspect.getmembers(cls, inspect.isfunction):
        if name.startswith("on_") and not hasattr(base, name) and not mark_of(member):
            if hasattr(Player, name):
                raise GameError(f"{cls.__name__}.{name} would never run on a {base.__name__}")
            if advice := _OTHER_ENGINES_HOOKS.get(name):
                raise GameError(f"{cls.__name__}.{name} is not a hook; {advice}")
            if alike := difflib.get_close_matches(name, hooks, n=1, cutoff=0.85):
                raise GameError(f"{cls.__name__}.{name} is not a hook; did you mean {alike[0]}?")
