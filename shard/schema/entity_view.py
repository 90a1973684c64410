"""What game code can know of an entity that is not itself.

It gets an instance of that entity's class, so properties keep their types and `isinstance` works.
In place of a transaction it has an `EntityView`, which answers reads and refuses all else.
"""

from collections.abc import Mapping
from typing import Any, ClassVar, NoReturn

import msgspec

from shard.schema.class_caches import class_cache
from shard.schema.encoding import unpack
from shard.schema.kinds import Kind
from shard.schema.read_only import SCALARS, iterate_in_order, read_only_type, running
from shard.schema.records import record_class

_ADVICE = "an entity changes only itself, so send it a message"


class _ReadOnlyView(msgspec.Struct, eq=False, gc=False):
    id: int
    _kind: Kind

    def _value_in(self, props: Mapping[str, Any], name: str) -> Any:
        if name not in props:
            raise AttributeError(
                f"{self._kind.name}.{name} is not public, so only the entity itself can read it; "
                "ask it with a message"
            )
        check = self._kind.checks.get(name)
        value = check(props[name]) if check else props[name]
        return value if type(value) in SCALARS else read_only_copy(value)

    def _refuse(self) -> NoReturn:
        raise RuntimeError(f"{self._kind.name} {self.id} shows only {self._shown()}; {_ADVICE}")

    def _shown(self) -> str:
        return "its public properties and its place"

    def __setattr__(self, name: str, value: object) -> NoReturn:
        self._refuse()

    def __getattr__(self, name: str) -> Any:
        self._refuse()


class EntityView(_ReadOnlyView):
    _state: bytes
    """Its encoded class name, and then its public properties."""
    place: tuple[float, float, float]
    velocity: tuple[float, float]
    facing: float
    now: float
    game: object

    destroyed: ClassVar[bool] = False

    @property
    def zone(self) -> Any:
        """It follows from who is looking, so a query spends nothing on it."""
        looker: Any = running.transaction
        return looker.zone_of_others

    def read(self, name: str) -> Any:
        return self._value_in(unpack(b"\x92" + self._state)[1], name)


class PartialView(_ReadOnlyView):
    """It shows the attributes in `known`. Without `props`, the entity has left the view."""

    _known: Mapping[str, Any]
    _props: Mapping[str, Any] | None = None

    def read(self, name: str) -> Any:
        return self._refuse() if self._props is None else self._value_in(self._props, name)

    def _shown(self) -> str:
        has_left = "its id, its class and `destroyed`, since it has left"
        return has_left if self._props is None else super()._shown()

    def __getattr__(self, name: str) -> Any:
        return self._known[name] if name in self._known else self._refuse()


def shown_through(view: EntityView | PartialView) -> Any:
    other = object.__new__(view._kind.cls)
    other.__dict__["_current_transaction"] = view
    return other


def _refuse_change(_: object) -> NoReturn:
    raise RuntimeError(f"this value belongs to another entity; {_ADVICE}")


_FrozenList = read_only_type(list, _refuse_change)
_FrozenDict = read_only_type(dict, _refuse_change)
_FrozenSet = read_only_type(set, _refuse_change, __iter__=iterate_in_order)


@class_cache
def _frozen_record(cls: type) -> Any:
    return read_only_type(cls, _refuse_change)


def read_only_copy(value: Any) -> Any:
    frozen: Any
    if type(value) in SCALARS:
        return value
    if isinstance(value, list):
        list.extend(frozen := list.__new__(_FrozenList), map(read_only_copy, value))
    elif isinstance(value, dict):
        parts = {key: read_only_copy(part) for key, part in value.items()}
        dict.update(frozen := dict.__new__(_FrozenDict), parts)
    elif isinstance(value, set):
        set.update(frozen := set.__new__(_FrozenSet), value)
    elif isinstance(value, tuple):
        frozen = tuple.__new__(type(value), map(read_only_copy, value))
    elif record := record_class(type(value)):
        fields = {name: read_only_copy(part) for name, part in record.fields(value).items()}
        frozen = record.build(fields, _frozen_record(record.cls))
    else:
        frozen = value
    return frozen
