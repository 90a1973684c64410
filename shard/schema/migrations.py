"""The names and arguments that a game's code used to have, which stored data may still use."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar, cast

from shard.schema.errors import GameError
from shard.schema.signatures import signature_of

T = TypeVar("T", bound=Callable[..., Any])

_FORMERLY = "_worldshard_formerly"
_GIVES_WAY = "_worldshard_gives_way"


def formerly(*names: str) -> Callable[[T], T]:
    """Mark a renamed class or method with its earlier names, oldest first.

    A `@message` that has come from another class names that too, as in "Merchant.sell".
    """
    if not (names and all(isinstance(n, str) and n.split(".")[-1].isidentifier() for n in names)):
        raise GameError('@formerly takes the earlier names, as in @formerly("old_name")')

    def mark(renamed: T) -> T:
        if isinstance(renamed, type) and not all(name.isidentifier() for name in names):
            raise GameError(f"@formerly takes the earlier names of {renamed.__name__} with no dot")
        setattr(renamed, _FORMERLY, (*names, *former_names(renamed)))
        return renamed

    return mark


def migrate_arguments(function: Callable[[dict[str, Any]], object], /) -> Callable[[T], T]:
    """Mark a method whose arguments have changed while messages, timers or requests wait for it.

    Where the stored arguments do not fit the method, `function` changes their dict in place.
    """
    return _migration_mark(migrate_arguments, function)


def migrate_reply(function: Callable[[Any], object], /) -> Callable[[T], T]:
    """Mark a `then` method whose reply has changed its type while replies wait for it.

    Where a reply does not fit the method, `function` is given it and returns one that does.
    """
    return _migration_mark(migrate_reply, function)


def _migration_mark(decorator: Callable[..., Any], function: object) -> Callable[[T], T]:
    name = decorator.__name__
    usage = f"write @{name}(function) once above a method, with a function of one argument"
    is_method = inspect.isfunction(function) and "self" in signature_of(function).parameters
    if is_method or not callable(function):
        raise GameError(usage)

    def mark(method: T) -> T:
        if not inspect.isfunction(method) or hasattr(method, f"_worldshard_{name}"):
            raise GameError(usage)
        setattr(method, f"_worldshard_{name}", function)
        return method

    return mark


def migration_of(
    cls: type | None, method: Callable[..., Any], decorator: Callable[..., Any]
) -> Callable[[Any], Any] | None:
    """The function that `decorator` was given for a method, or for one that this overrides.

    A task has no class.
    """
    members = [vars(parent).get(method.__name__) for parent in cls.__mro__] if cls else [method]
    found = (getattr(member, f"_worldshard_{decorator.__name__}", None) for member in members)
    return next(filter(None, found), None)


def former_names(member: object) -> tuple[str, ...]:
    """Its own earlier names. A class does not inherit those of its bases."""
    names: tuple[str, ...] = getattr(member, "__dict__", {}).get(_FORMERLY, ())
    return names


def all_names(member: Any) -> tuple[str, ...]:
    return *former_names(member), member.__name__


def gives_way(member: T) -> T:
    """Mark a method or a read-only `property` that joined the API after its first release.

    A game may use its name freely.
    """
    setattr(getattr(member, "fget", member), _GIVES_WAY, True)
    return cast(T, _Fallback(member))


class _Fallback:
    """A member that counts only if no other base class has its name, in whichever order."""

    def __init__(self, method: Callable[..., Any]) -> None:
        self.__func__ = method

    def __set_name__(self, owner: type, name: str) -> None:
        self._owner: Any = owner
        self._name = name

    def __get__(self, instance: object, cls: type) -> Any:
        later = cls.__mro__[cls.__mro__.index(self._owner) + 1 :]
        if any(self._name in vars(parent) for parent in later):
            return getattr(super(self._owner, cls if instance is None else instance), self._name)
        return self.__func__.__get__(instance, cls)


def is_taken(cls: type, name: str) -> bool:
    member = getattr(cls, name, None)
    member = member.fget if isinstance(member, property) else member
    return not hasattr(member, _GIVES_WAY) if inspect.isfunction(member) else hasattr(cls, name)


def _has_method(cls: type, name: str) -> bool:
    return is_taken(cls, name) and inspect.isfunction(getattr(cls, name))


def renamed_methods(cls: type) -> dict[str, str]:
    """Today's name for each earlier one, unless `cls` has a method of the earlier name."""
    renamed = {}
    for parent in reversed(cls.__mro__):
        for name, member in vars(parent).items():
            for old in () if isinstance(member, type) else former_names(member):
                if old == name or "." in old:
                    continue
                if _has_method(parent, old):
                    raise GameError(
                        f"{parent.__name__}.{name} was formerly {old}, which is still in use"
                    )
                if not _has_method(cls, old):
                    renamed[old] = name
    return renamed
