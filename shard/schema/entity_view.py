"""What game code can know of an entity that is not itself.

It gets an instance of that entity's class, so properties keep their types and `isinstance` works.
In place of a transaction it has an `EntityView`, which answers reads and refuses all else.
"""

from collections.abc import Callable, Mapping
from typing import Any, NoReturn

from shard.schema.kinds import Kind
from shard.schema.read_only import read_only_type

_ADVICE = "an entity changes only itself, so send it a message"


def entity_view(
    kind: Kind, entity: int, props: Callable[[], Mapping[str, Any]] | None, **known: Any
) -> Any:
    """`known` are the attributes that can be read. Without `props`, the entity is out of view."""
    other = object.__new__(kind.cls)
    transaction = vars(other)["_current_transaction"] = EntityView()
    vars(transaction).update({"destroyed": False} | known, id=entity, _kind=kind, _props=props)
    return other


class EntityView:
    id: int
    _kind: Kind
    _props: Callable[[], Mapping[str, Any]] | None

    def read(self, name: str) -> Any:
        if self._props is None:
            self.__getattr__(name)
        props = self._props()
        if name not in props:
            raise AttributeError(
                f"{self._kind.name}.{name} is not public, so only the entity itself can read it; "
                "ask it with a message"
            )
        check = self._kind.checks.get(name)
        return _frozen(check(props[name]) if check else props[name])

    def __setattr__(self, name: str, value: object) -> NoReturn:
        self.__getattr__(name)

    def __getattr__(self, name: str) -> NoReturn:
        shown = "its public properties and its place"
        if self._props is None:
            shown = "its id, its class and `destroyed`, since it has left"
        raise RuntimeError(f"{self._kind.name} {self.id} shows only {shown}; {_ADVICE}")


def _refuse_change(_: object) -> NoReturn:
    raise RuntimeError(f"this value belongs to another entity; {_ADVICE}")


_FrozenList = read_only_type(list, _refuse_change)
_FrozenDict = read_only_type(dict, _refuse_change)


def _frozen(value: Any) -> Any:
    frozen: Any
    if isinstance(value, list):
        list.extend(frozen := list.__new__(_FrozenList), map(_frozen, value))
    elif isinstance(value, dict):
        parts = {key: _frozen(part) for key, part in value.items()}
        dict.update(frozen := dict.__new__(_FrozenDict), parts)
    else:
        frozen = tuple(map(_frozen, value)) if isinstance(value, tuple) else value
    return frozen
