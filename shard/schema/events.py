"""Declared events: classes that name an event and give the types of its fields."""

import dataclasses
import inspect
import re
from collections.abc import Callable, Iterable
from typing import Any, ClassVar, Protocol, TypeVar, dataclass_transform, overload

from shard.schema.errors import GameError
from shard.schema.plain_forms import plain_form
from shard.schema.property_types import Check, strict_form

C = TypeVar("C", bound=type)

_MARK = "_worldshard_event"
_WORD_START = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")


class EventInstance(Protocol):
    """An instance of a class that is marked `@event`."""

    __dataclass_fields__: ClassVar[dict[str, Any]]


@overload
def event(cls: C, /) -> C: ...
@overload
def event(*, name: str) -> Callable[[C], C]: ...
@dataclass_transform(frozen_default=True, field_specifiers=(dataclasses.field,))
def event(cls: C | None = None, /, *, name: str | None = None) -> C | Callable[[C], C]:
    """Declare an event. The class becomes a frozen dataclass, whose instances `emit` takes.

    Clients know it by `name`, or else by the class's name in snake case: `LevelUp` is `level_up`.
    """

    def mark(cls: C) -> C:
        if not isinstance(cls, type) or not (name is None or (isinstance(name, str) and name)):
            raise GameError('write @event or @event(name="level_up") above a class')
        if "__dataclass_fields__" not in vars(cls):
            dataclasses.dataclass(frozen=True)(cls)
        if cls.__doc__ == cls.__name__ + str(inspect.signature(cls)).replace(" -> None", ""):
            cls.__doc__ = None  # `dataclass` has made it up, with defaults and memory addresses
        setattr(cls, _MARK, name or _WORD_START.sub("_", cls.__name__).lower())
        return cls

    return mark if cls is None else mark(cls)


class DeclaredEvents:
    def __init__(self, members: Iterable[Any] = ()) -> None:
        """Takes the marked classes among `members`. Raise GameError if one cannot be sent."""
        self.classes: dict[str, type] = {}
        self._checks: dict[str, Check] = {}
        for cls in members:
            if issubclass(type(cls), type) and (name := vars(cls).get(_MARK)):
                if self.classes.setdefault(name, cls) is not cls:
                    raise GameError(f"two events are named {name!r}; rename one")
                if name not in self._checks:
                    self._checks[name] = Check(strict_form(cls, cls.__name__), f"event {name!r}")

    def checked(self, event: object, fields: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        """The name and the fields to send, for an instance or for a name with `fields`."""
        if type(event) is str:
            name, value = event, fields
        elif hasattr(type(event), _MARK):
            name, value = self._name_of(type(event), fields), event  # type: ignore[assignment]
        elif inspect.isclass(event) and hasattr(event, _MARK):
            raise TypeError(f"give an instance of the event, as in {event.__name__}()")
        elif dataclasses.is_dataclass(event):
            raise TypeError(f"mark {type(event).__name__} with @event")
        else:
            name, value = str(event), fields
        check = self._checks.get(name)
        return name, plain_form(check(value)) if check else value

    def _name_of(self, cls: type, fields: dict[str, Any]) -> str:
        name: str = getattr(cls, _MARK)
        if self.classes.get(name) is not cls:
            raise TypeError(
                f"{cls.__name__} is not one of the game's events; mark it with @event, and "
                "define or import it at the top level of the game's module"
            )
        if fields:
            raise TypeError(f"give all the fields to {cls.__name__}(...)")
        return name
