"""Handlers: the methods that clients, entities, timers and outside services can call, by name."""

import inspect
from collections.abc import Callable
from copy import deepcopy
from functools import cached_property
from types import UnionType
from typing import Any, NotRequired, TypeVar, Union, get_args, get_origin, overload
from zlib import crc32

from shard.schema.class_caches import class_cache
from shard.schema.encoding import pack_limited
from shard.schema.errors import GameError
from shard.schema.property_types import (
    Check,
    annotations_of,
    fields_form,
    is_mutable,
    outline,
    strict_form,
)
from shard.schema.signatures import signature_of

F = TypeVar("F", bound=Callable[..., Any])

_MARK = "_worldshard_handler"
_NAME = "_worldshard_name"


@overload
def command(method: F, /) -> F: ...
@overload
def command(*, name: str) -> Callable[[F], F]: ...
def command(method: F | None = None, /, *, name: str | None = None) -> F | Callable[[F], F]:
    """Let the player's client call this method, by its own name or by `name`.

    What it returns is the call's result.
    """

    def mark(method: F) -> F:
        setattr(_marked(method, "command"), _NAME, name or method.__name__)
        return method

    return mark if method is None else mark(method)


def message(method: F) -> F:
    """Let any entity call this method with `send` or `ask`."""
    return _marked(method, "message")


def external(method: F) -> F:
    """Let the studio's own services call this method, through the HTTP API. No player can.

    It also runs on a player who is logged out. What it returns is the call's result.
    """
    return _marked(method, "external")


def _marked(method: F, mark: str) -> F:
    if not inspect.isfunction(method) or mark_of(method):
        name = getattr(method, "__qualname__", repr(method))
        raise GameError(f"@{mark} takes a plain method with no other mark, which {name} is not")
    setattr(method, _MARK, mark)
    return method


def mark_of(method: object) -> str | None:
    return getattr(method, _MARK, None) if callable(method) else None


class Handler:
    """A method, with the check that its annotations make of its arguments."""

    def __init__(
        self, method: Callable[..., Any], parameters: list[inspect.Parameter] | None = None
    ) -> None:
        """`parameters` are those that a caller gives: by default, all after `self`."""
        self.method = method
        self.name: str = getattr(method, _NAME, method.__name__)
        self.label = method.__qualname__
        self.address = ".".join(self.label.split(".")[-2:])
        """Its name with that of its class, so that mail never runs a namesake of another class."""
        hints = annotations_of(method)
        fields = {}
        self._mutable_defaults = {}
        """Each call gets its own copy of these."""
        for parameter in parameters_of(method) if parameters is None else parameters:
            name, where = parameter.name, f"{self.label}, argument {parameter.name}"
            if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise GameError(f"{where}: a handler takes named arguments only")
            if name not in hints:
                raise GameError(f"{where}: it needs a type annotation")
            form = strict_form(hints[name], where)
            fields[name] = form if parameter.default is parameter.empty else NotRequired[form]
            if parameter.default is not parameter.empty and is_mutable(form):
                self._mutable_defaults[name] = parameter.default
        self._fields = fields
        self.parameters = tuple(fields)
        self._what = f"the arguments of {self.label}"
        self.check = Check(fields_form(fields), f"{self.name}: argument")

    @cached_property
    def after_first(self) -> "Handler":
        """This method as a `then` or `otherwise`, whose first argument is only known later."""
        if not self.parameters:
            raise TypeError(f"{self.label} must take the reply, or the reason, as an argument")
        return Handler(self.method, parameters_of(self.method)[1:])

    @cached_property
    def check_first(self) -> Check:
        first = self.parameters[0]
        return Check(fields_form({first: self._fields[first]}), self.check.what)

    @cached_property
    def first_type(self) -> int:
        """A checksum of its first argument's type."""
        return crc32(repr(outline(self._fields[self.parameters[0]])).encode())

    def complete(self, arguments: dict[str, Any]) -> dict[str, Any]:
        return deepcopy(self._mutable_defaults) | arguments if self._mutable_defaults else arguments

    def call(self, arguments: dict[str, Any], entity: Any) -> Any:
        entity._current_transaction.handler = self.method
        return self.method(entity, **self.complete(arguments))

    def pack_arguments(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bytes:
        if args:
            if len(args) > len(self.parameters):
                raise TypeError(f"{self.label} takes {len(self.parameters)} arguments")
            kwargs = dict(**dict(zip(self.parameters, args, strict=False)), **kwargs)
        return pack_limited(self.check(kwargs), self._what)


handler_of = class_cache(Handler)


def own_function(cls: type, method: Callable[..., Any]) -> Callable[..., Any]:
    """The function behind a method of `cls`, which can be found again by its name."""
    function: Callable[..., Any] = getattr(method, "__func__", method)
    found: object = getattr(cls, getattr(method, "__name__", ""), None)
    if found is not function:
        raise TypeError(f"it can run only a method of its own entity, which {method!r} is not")
    return function


def own_handler(cls: type, method: Callable[..., Any]) -> Handler:
    return handler_of(own_function(cls, method))


def parameters_of(method: Callable[..., Any]) -> list[inspect.Parameter]:
    """The parameters after `self`."""
    unusual = inspect.iscoroutinefunction, inspect.isgeneratorfunction, inspect.isasyncgenfunction
    if any(is_so(method) for is_so in unusual):
        raise GameError(f"{method.__qualname__} must be a plain method, without async or yield")
    parameters = list(signature_of(method).parameters.values())
    if not parameters:
        raise GameError(f"{method.__qualname__} must take `self`")
    return parameters[1:]


@class_cache
def hook_classes(entity_class: type, method: Callable[..., Any]) -> tuple[type, ...]:
    """The classes that an enter or leave method runs for: the annotation of its one argument."""
    parameters = parameters_of(method)
    if len(parameters) != 1:
        raise GameError(f"{method.__qualname__} must take one argument, the other entity")
    hint = annotations_of(method).get(parameters[0].name, Any)
    hint = entity_class if hint is Any else hint
    classes = get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)
    if not all(isinstance(cls, type) and issubclass(cls, entity_class) for cls in classes):
        raise GameError(
            f"{method.__qualname__}, argument {parameters[0].name}: "
            "annotate it with the entity classes that it is for"
        )
    return classes
