"""The types that a property or an argument may have, and the check of a value against one.

`strict_form` lists the allowed types. `encoding` turns a checked value into bytes.
"""

import operator
from enum import Enum, IntEnum, StrEnum
from functools import reduce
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
    get_type_hints,
)

from pydantic import ConfigDict, Field, Strict, TypeAdapter, ValidationError, with_config
from typing_extensions import TypedDict, is_typeddict

from shard.schema.errors import GameError

_MAX_NESTING = 8

_SCALARS: dict[object, object] = {
    None: None,
    NoneType: None,
    int: Annotated[int, Field(strict=True)],
    float: Annotated[float, Field(strict=True, allow_inf_nan=False)],
    **{scalar: Annotated[scalar, Strict()] for scalar in (bool, str, bytes)},
}


def strict_form(annotation: Any, where: str) -> Any:
    """`annotation` with scalars that convert nothing. Raise GameError if it cannot be stored."""
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin is None and annotation in _SCALARS:
        return _SCALARS[annotation]
    if isinstance(annotation, NewType):
        return strict_form(annotation.__supertype__, where)
    if origin is Literal and all(type(part) in _SCALARS for part in parts):
        return annotation
    if origin is Annotated:
        return Annotated[strict_form(parts[0], where), *parts[1:]]
    if origin in (Union, UnionType):
        return reduce(operator.or_, (strict_form(part, where) for part in parts))
    if origin in (list, tuple) or (origin is dict and parts and _is_key(parts[0])):
        return origin[*(part if part is ... else strict_form(part, where) for part in parts)]
    if isinstance(annotation, type) and issubclass(annotation, IntEnum | StrEnum):
        return annotation
    if is_typeddict(annotation) and where.count(".") < _MAX_NESTING:
        required, fields = annotation.__required_keys__, {}
        for key, hint in annotations_of(annotation).items():
            part = get_args(hint)[0] if get_origin(hint) in (NotRequired, Required) else hint
            form = strict_form(part, f"{where}.{key}")
            needed = key in required and get_origin(hint) is not NotRequired
            fields[key] = form if needed else NotRequired[form]
        return fields_form(fields)
    name = annotation.__name__ if isinstance(annotation, type) else annotation
    raise GameError(
        f"{where}: {name} cannot be stored; use bool, int, float, str, bytes, None or an IntEnum "
        "or StrEnum, or a list[...], tuple[...], dict[str or int, ...] or TypedDict of them"
    )


def outline(form: Any) -> object:
    """The structure of a `strict_form`, whose `repr` is the same in every process."""
    origin, parts = get_origin(form), get_args(form)
    if origin in (Annotated, NotRequired):
        return outline(parts[0])
    if is_typeddict(form):
        return {key: outline(part) for key, part in form.__annotations__.items()}
    if isinstance(form, type) and issubclass(form, Enum):
        return [member.value for member in form]
    return [origin, *map(outline, parts)] if parts else form


def _is_key(annotation: Any) -> bool:
    if isinstance(annotation, NewType):
        return _is_key(annotation.__supertype__)
    if get_origin(annotation) is Annotated:
        return _is_key(get_args(annotation)[0])
    if get_origin(annotation) is Literal:
        return all(type(part) in (str, int) for part in get_args(annotation))
    return isinstance(annotation, type) and issubclass(annotation, str | int)


def fields_form(fields: dict[str, Any]) -> Any:
    """The type of a dict that has these keys, of these types, and no others."""
    shape = TypedDict("Fields", fields)  # type: ignore[misc]
    return with_config(ConfigDict(extra="forbid"))(shape)


def annotations_of(owner: Any) -> dict[str, Any]:
    try:
        return get_type_hints(owner, include_extras=True)
    except (NameError, TypeError, AttributeError) as error:
        raise GameError(f"{owner.__qualname__} has a wrong annotation: {error}") from None


class Check:
    """Checks values against one type. What it returns shares no list or dict with its input."""

    def __init__(self, checked_type: Any, what: str) -> None:
        adapter = TypeAdapter(checked_type)
        self._validate = adapter.validator.validate_python
        self.what = what
        self.runs_game_code = "'function-" in repr(adapter.core_schema)
        """The type has validators, which may return anything."""

    def __call__(self, value: object) -> Any:
        try:
            return self._validate(value)
        except ValidationError as error:
            first = error.errors(include_url=False, include_input=False)[0]
            place = "".join(f" {part!r:.80}" for part in first["loc"])
            raise ValueError(f"{self.what}{place}: {first['msg'].lower()}") from None
