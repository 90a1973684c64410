"""A kind: the properties, handlers and hooks of one entity or service class, gathered once."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from msgspec import Raw

from shard.schema.encoding import (
    MAX_VALUE_BYTES,
    check_readable,
    pack,
    pack_limited,
    pack_value,
    too_large,
    unpack,
    unpack_untyped,
)
from shard.schema.equality import same
from shard.schema.errors import GameError
from shard.schema.events import DeclaredEvents
from shard.schema.handlers import Handler, handler_of, hook_classes, mark_of
from shard.schema.migrations import all_names, former_names, renamed_methods
from shard.schema.properties import Audience, Property
from shard.schema.property_types import Check, annotations_of, is_mutable, is_typed, strict_form
from shard.schema.settling import settle
from shard.schema.shapes import Shape, Untrackable
from shard.schema.tables import tables_of
from shard.schema.tracking import Touched, Tracked, encoded, encoded_map, tracked

_WORTH_TRACKING = 256
"""Bytes. A longer value is tracked when it is stored, so that it keeps its encoding."""


class BaseClasses(NamedTuple):
    """The classes of the entity API, which is built on this package."""

    player: type
    entity: type
    service: type

    def of(self, cls: type) -> type:
        return next(base for base in self if issubclass(cls, base))


class Kind:
    def __init__(self, cls: type, number: int, bases: BaseClasses) -> None:
        self.cls: Any = cls
        self.number = number
        self.name, base = cls.__name__, bases.of(cls)
        self.is_player, self.is_service = base is bases.player, base is bases.service
        self.hook_classes = partial(hook_classes, bases.entity)
        self._packed_name = pack(self.name)
        self.without_arguments: dict[str, Callable[..., Any]] = {}
        """Those that `method` has been asked for and that take none, so a call needs no check."""
        members = dict(inspect.getmembers(cls))
        self.commands = self._handlers(members, "command")
        self.messages = self._handlers(members, "message")
        self.externals = self._handlers(members, "external")
        self.renamed_methods = renamed_methods(cls)
        self.addressed = dict(self._addresses())
        """Its message handlers, by each address that mail may give, former ones included."""
        if self.commands and not self.is_player:
            raise GameError(f"{self.name} has a command, so it must derive from Player")
        self.hooks = overridden(cls, base, hooks_of(base))
        """The names of the hooks that it has code for."""
        self.view_hooks = sorted(self.hooks & {"on_enter", "on_leave"})
        for hook in self.view_hooks:
            self.hook_classes(members[hook])  # raises if its argument is wrongly annotated

        properties = {name: m for name, m in members.items() if isinstance(m, Property)}
        audiences = {a: [n for n, p in properties.items() if p.audience is a] for a in Audience}
        self.public, self.team = audiences[Audience.PUBLIC], audiences[Audience.TEAM]
        self.owner_only = audiences[Audience.OWNER]
        self.own = self.team + self.owner_only
        built_in = dict(inspect.getmembers(base, lambda member: isinstance(member, Property)))
        self.built_in = {name: member.default for name, member in built_in.items()}
        """The defaults of the entity API's properties. Each is stored only once it has a value."""
        hints = annotations_of(cls) | annotations_of(base)
        self.tables = tables_of(cls, members, hints)
        self._renamed_properties = {
            old: name for name, p in properties.items() for old in reversed(p.formerly)
        }
        for old in self._renamed_properties.keys() & properties.keys():
            raise GameError(f"{self.name}.{old} is in use, and is another property's former name")
        self.checks: dict[str, Check] = {}
        self.shapes: dict[str, Shape | None] = {}
        """For each property that can be changed in place. None if its changes cannot be tracked,
        so that a handler works on a copy, which is then compared and checked whole."""
        self._encoded_apart: set[str] = set()
        """The properties that hold typed values, or parts that keep their encodings."""
        for name in properties:
            where = f"{self.name}.{name}"
            if name not in hints:
                raise GameError(f"{where} needs a type annotation")
            form = strict_form(hints[name], where)
            check = self.checks[name] = Check(form, where)
            if is_mutable(form) or check.runs_game_code:
                self.shapes[name] = None
                with suppress(Untrackable):
                    self.shapes[name] = None if check.runs_game_code else Shape(form)
            if is_typed(form) or ((shape := self.shapes.get(name)) and not shape.is_flat):
                self._encoded_apart.add(name)
        declared = {name: p for name, p in properties.items() if p is not built_in.get(name)}
        try:
            self.defaults = {name: self.checked(name, p.default) for name, p in declared.items()}
        except ValueError as error:
            raise GameError(f"the default of {error}") from None

    def checked(self, name: str, value: object) -> Any:
        """A private copy of a property's new value. Raise ValueError if it does not fit."""
        check = self.checks.get(name)
        if check is None:
            raise ValueError(f"{self.name} has no property {name!r}")
        try:
            value = check(value)
        except ValueError as error:
            got = f", not {value!r}" if isinstance(value, float | int | None) else ""
            raise ValueError(f"{error}{got}") from None
        packed = pack_limited(value, check.what)
        if check.runs_game_code:
            check(unpack_untyped(packed))  # as when the entity is next loaded
        return value

    def changes(self, props: dict[str, Any], writes: dict[str, Any]) -> dict[str, Any]:
        """The `checked` values of those properties that a handler has left different."""
        changes = {}
        for name, value in writes.items():
            old = props[name] if name in props else self.built_in[name]
            if not same(value, old) and not same(checked := self.checked(name, value), old):
                changes[name] = checked
        return changes

    def tracked_changes(
        self, props: dict[str, Any], writes: dict[str, Any], touched: Touched
    ) -> dict[str, Any]:
        """Like `changes`, for a handler that has also `touched` the stored containers."""
        assigned = {n: self.checked(n, v) for n, v in writes.items() if v is not props.get(n, self)}
        try:
            edited = settle(touched, props, assigned)
        except ValueError:
            nodes = (part._tracked_as for part, before in touched.values() if before is not None)
            for name in sorted({node.name for node in nodes} - assigned.keys()):
                self.checked(name, props[name])  # its error says where the fault is
            raise
        for name in edited:
            may_be_too_large = props[name]._tracked_as.most_bytes > MAX_VALUE_BYTES
            if may_be_too_large and len(packed := encoded(props[name])) > MAX_VALUE_BYTES:
                raise too_large(packed, self.checks[name].what)
        old = self.built_in | props if assigned else props
        changes = {name: value for name, value in assigned.items() if not same(value, old[name])}
        return changes | {name: props[name] for name in edited}

    def copies(self, props: dict[str, Any]) -> dict[str, Any]:
        """Every property, built-in ones included, as values that no later handler changes."""
        live = (name for name in self.shapes if isinstance(props[name], Tracked))
        return self.built_in | props | {name: self.checks[name](props[name]) for name in live}

    def storable(self, entity: int, props: dict[str, Any]) -> dict[str, Any]:
        """`props` as msgspec can encode them."""
        if not self._encoded_apart:
            return props
        storable = props.copy()
        for name in self._encoded_apart:
            value, shape = props[name], self.shapes.get(name)
            packed = encoded(value)
            if shape and len(packed) > _WORTH_TRACKING and not isinstance(value, Tracked):
                props[name] = tracked(value, shape, entity, name)
            storable[name] = Raw(packed)
        return storable

    def pack_change(self, entity: int, props: dict[str, Any]) -> bytes:
        """An array of an entity's id and a map of some of its properties."""
        if self._encoded_apart.isdisjoint(props):
            return pack((entity, props))
        return b"\x92" + pack(entity) + encoded_map(props)

    def restored(self, stored: dict[str, Any], version: int = 0) -> dict[str, Any]:
        """Stored properties as the class declares them. Those that it lacks are kept."""
        if version != self.cls.schema_version:
            self._migrate(stored, version)
        for old, name in self._renamed_properties.items():
            if old in stored and name in stored:
                raise GameError(f"it has both {old} and {name}; {self._to_migrate('drop one')}")
            if old in stored:
                stored[name] = stored.pop(old)
        checks = self.checks
        try:
            return self.defaults | {
                name: checks[name](value) if name in checks else value
                for name, value in stored.items()
            }
        except Exception as error:  # a game's own validator can raise anything
            advice = self._to_migrate("convert it")
            raise GameError(f"a stored value does not fit {error}; {advice}") from None

    def method(self, name: str) -> Handler:
        handler = handler_of(self.function(name))
        if not handler.parameters:
            self.without_arguments[name] = handler.method
        return handler

    def external(self, name: str) -> Handler:
        """Raise LookupError, with the names that there are."""
        if handler := self.externals.get(self.renamed_methods.get(name, name)):
            return handler
        known = ", ".join(self.externals) or "none"
        raise LookupError(f"{self.name} has no @external handler {name!r}; it has {known}")

    def function(self, name: str) -> Callable[..., Any]:
        """The method that a stored timer, trap or request names. Raise GameError for none."""
        method = getattr(self.cls, self.renamed_methods.get(name, name), None)
        if not inspect.isfunction(method):
            raise GameError(
                f"{self.name} has no method {name} any more; "
                f'mark the method that takes its place @formerly("{name}")'
            )
        return method

    def states(self, props: dict[str, Any]) -> tuple[bytes, bytes]:
        """The encoded state for any watcher, and that for its team if it has team properties."""
        public = {name: props[name] for name in self.public}
        pack_map = encoded_map if self._encoded_apart else pack
        if not self.team:
            return self._packed_name + pack_map(public), b""
        allied = public | {name: props[name] for name in self.team}
        return self._packed_name + pack_map(public), self._packed_name + pack_map(allied)

    def _to_migrate(self, action: str) -> str:
        version = self.cls.schema_version
        return (
            f"set {self.name}.schema_version = {version + 1}, "
            f"and {action} in {self.name}.migrate when version is {version}"
        )

    def _migrate(self, props: dict[str, Any], version: int) -> None:
        if version > self.cls.schema_version:
            raise GameError(
                f"it was stored by a newer {self.name}, whose schema_version was {version}"
            )
        for step in range(version, self.cls.schema_version):
            try:
                self.cls.migrate(props, step)
                check_readable(packed := pack_value(props), "what it leaves")
                if not all(isinstance(name, str) for name in props):
                    raise TypeError("the name of a property must be a str")
                props.update(unpack(packed))  # as if stored, so nothing in it is shared
            except Exception as error:
                raise GameError(f"{self.name}.migrate fails from {step}: {error!r}") from None

    def _addresses(self) -> Iterator[tuple[str, Handler]]:
        """A handler answers under every class of the entity, so it can move between them.

        Former names come first, so that they give way to those in use.
        """
        defined = [
            (member, self.messages[member.__name__])
            for parent in self.cls.__mro__
            for member in vars(parent).values()
            if mark_of(member) == "message" and member.__name__ in self.messages
        ]
        classes = [name for parent in self.cls.__mro__ for name in all_names(parent)]
        for member, handler in defined:
            for old in former_names(member):
                yield old, handler
                if "." not in old:
                    yield from ((f"{cls}.{old}", handler) for cls in classes)
        for member, handler in defined:
            yield handler_of(member).address, handler
            yield from ((f"{cls}.{member.__name__}", handler) for cls in classes)

    def _handlers(self, members: dict[str, Any], mark: str) -> dict[str, Handler]:
        handlers: dict[str, Handler] = {}
        for member in members.values():
            if mark_of(member) == mark:
                handler = handler_of(member)
                if handlers.setdefault(handler.name, handler) is not handler:
                    raise GameError(f"{self.name} has two {mark}s named {handler.name!r}")
        for name, member in members.items():
            inherited = (vars(parent).get(name) for parent in self.cls.__mro__)
            if not mark_of(member) and mark in map(mark_of, inherited):
                raise GameError(f"{self.name}.{name} overrides a handler, so mark it @{mark} too")
        return handlers


class Kinds(list[Kind]):
    """All of a game's kinds, by number."""

    def __init__(self) -> None:
        self._by_name: dict[str, Kind] = {}
        self.instances: dict[str, Kind] = {}
        """The kind of each map's `Instance`, and under "" that of any other map's."""
        self.task_handlers: dict[str, Handler] = {}
        """The game's tasks, by each name that they have had."""
        self.events = DeclaredEvents()

    def add(self, kind: Kind) -> None:
        self.append(kind)
        for name in all_names(kind.cls):
            if self._by_name.setdefault(name, kind) is not kind:
                raise GameError(f"two entity classes are named {name}; rename one")

    def with_handler(self, address: str) -> Kind | None:
        """Some kind that has a handler for messages with this address."""
        return next((kind for kind in self if address in kind.addressed), None)

    def named(self, name: str) -> Kind:
        if name not in self._by_name:
            raise GameError(
                f"the game's module has no entity class {name}; define or import it, "
                f'or mark the class that takes its place @formerly("{name}")'
            )
        return self._by_name[name]


def hooks_of(base: type) -> tuple[str, ...]:
    return tuple(name for name in dir(base) if name.startswith("on_"))


def overridden(cls: type, base: type, hooks: tuple[str, ...]) -> frozenset[str]:
    return frozenset(name for name in hooks if getattr(cls, name) is not getattr(base, name))
