"""Teaches pydantic to check records, named tuples, dates and UUIDs as strictly as other values.

Each is taken as an instance or in its plain form, and comes out as a new instance.
"""

import dataclasses
from collections.abc import Callable
from copy import deepcopy
from functools import partial
from typing import Annotated, Any, ClassVar, NamedTuple, NotRequired, get_type_hints

from pydantic import AfterValidator, BeforeValidator, PlainValidator, WrapValidator
from pydantic_core import PydanticCustomError, core_schema

from shard.schema.errors import GameError
from shard.schema.plain_forms import AS_SECONDS, READERS
from shard.schema.records import RecordClass, record_class
from shard.schema.signatures import signature_of

FROM_OUTSIDE = object()
"""The context of a check of what a client has sent. A record's own code has yet to see that."""

WRONG_CLASS = "wrong_class"

_VALIDATORS = AfterValidator, BeforeValidator, PlainValidator, WrapValidator


class DeclaredField(NamedTuple):
    annotation: Any
    default: Callable[[], Any] | None
    is_argument: bool = True
    """False for `field(init=False)`."""


def declared_fields(cls: Any, where: str) -> dict[str, DeclaredField]:
    """Those of a record's class or a named tuple's. Raise GameError if they are not all it has."""
    record = record_class(cls)
    if record and record.is_model and (cls.__pydantic_root_model__ or cls.__private_attributes__):
        raise GameError(f"{where}: {cls.__name__} cannot be stored, as it is more than its fields")
    try:
        if record and record.is_model:
            cls.model_rebuild()
            return {name: _model_field(info) for name, info in cls.model_fields.items()}
        hints = get_type_hints(cls, localns={cls.__name__: cls}, include_extras=True)
    except (NameError, TypeError, AttributeError) as error:
        raise GameError(f"{where}: {cls.__name__} has a wrong annotation: {error}") from None
    if record is None:
        if hints.keys() < set(cls._fields):
            raise GameError(f"{where}: {cls.__name__} needs types; declare it as a NamedTuple")
        defaults = {name: partial(deepcopy, value) for name, value in cls._field_defaults.items()}
        return {name: DeclaredField(hints[name], defaults.get(name)) for name in cls._fields}
    if infos := getattr(cls, "__pydantic_fields__", None):  # one of pydantic's dataclasses
        return {name: _model_field(infos[name]) for name in record.names}
    for name, parameter in signature_of(cls).parameters.items():
        if name not in record.names and parameter.default is parameter.empty:
            raise GameError(f"{where}: {cls.__name__} takes {name}, which is not one of its fields")
    return {
        field.name: DeclaredField(hints[field.name], _default_of(field), field.init)
        for field in dataclasses.fields(cls)
    }


def _default_of(field: dataclasses.Field[Any]) -> Callable[[], Any] | None:
    if field.default_factory is not dataclasses.MISSING:
        return field.default_factory
    return None if field.default is dataclasses.MISSING else lambda: field.default


def _model_field(info: Any) -> DeclaredField:
    """Its limits hold for every change. Its validators are the model's own code."""
    limits = [part for part in info.metadata if not isinstance(part, _VALIDATORS)]
    annotation = Annotated[info.annotation, *limits] if limits else info.annotation
    if info.is_required() or info.default_factory_takes_validated_data:
        return DeclaredField(annotation, None)
    return DeclaredField(annotation, partial(info.get_default, call_default_factory=True))


class ClassForm:
    """Each subclass is the strict form of one dataclass, model or named tuple."""

    cls: ClassVar[Any]
    record: ClassVar[RecordClass | None]
    """None for a named tuple."""
    declared: ClassVar[dict[str, DeclaredField]]
    fields: ClassVar[dict[str, Any]]
    """The strict form of each field."""
    as_map: ClassVar[Any]

    @staticmethod
    def of(
        cls: type,
        declared: dict[str, DeclaredField],
        fields: dict[str, Any],
        map_form: Callable[[dict[str, Any]], Any],
    ) -> type["ClassForm"]:
        needed = {name for name, f in declared.items() if f.is_argument and f.default is None}
        as_map = map_form({n: f if n in needed else NotRequired[f] for n, f in fields.items()})
        as_map.__name__ = as_map.__qualname__ = cls.__name__  # its title in a JSON schema
        members = {"cls": cls, "record": record_class(cls), "declared": declared}
        return type(cls.__name__, (ClassForm,), members | {"fields": fields, "as_map": as_map})

    @classmethod
    def __get_pydantic_core_schema__(cls, _: object, handler: Any) -> core_schema.CoreSchema:
        as_map = handler.generate_schema(cls.as_map)
        from_python = core_schema.no_info_before_validator_function(cls._fields_of, as_map)
        from_json = as_map
        if cls.record is None:
            items = [handler.generate_schema(form) for form in cls.fields.values()]
            from_json = core_schema.union_schema([core_schema.tuple_schema(items), as_map])
        either = core_schema.json_or_python_schema(from_json, from_python)
        return core_schema.with_info_after_validator_function(cls._build, either)

    @classmethod
    def _fields_of(cls, value: Any) -> dict[str, Any]:
        record = cls.record
        if record and value.__class__ is cls.cls:
            if others := record.other_attributes(value):
                raise ValueError(f"{others[0]} is not a field, so it would not be stored")
            return record.fields(value)
        if record is None and isinstance(value, tuple | list) and len(value) <= len(cls.fields):
            value = dict(zip(cls.fields, value, strict=False))
        if not isinstance(value, dict):
            names = {"wanted": cls.cls.__name__, "given": type(value).__name__}
            raise PydanticCustomError(WRONG_CLASS, "input should be {wanted}, not {given}", names)
        if value.keys() == cls.declared.keys():  # as it is when it has been stored
            return value
        missing = (item for item in cls.declared.items() if item[0] not in value)
        return value | {name: field.default() for name, field in missing if field.default}

    @classmethod
    def _build(cls, fields: Any, info: core_schema.ValidationInfo) -> Any:
        record = cls.record
        if record is None:
            return cls.cls._make(fields) if isinstance(fields, tuple) else cls.cls(**fields)
        if info.context is FROM_OUTSIDE:
            if record.is_model:
                return cls.cls.model_validate(fields, by_alias=False, by_name=True)
            return cls.cls(**{n: v for n, v in fields.items() if cls.declared[n].is_argument})
        if len(fields) < len(record.names):
            raise ValueError(f"{min(set(record.names) - fields.keys())} is required")
        return record.build(fields)


def is_class_form(form: object) -> bool:
    return isinstance(form, type) and issubclass(form, ClassForm)


class FromPlainForm:
    """Annotates a class of `READERS`. It comes last, so that limits apply to what it has read."""

    def __init__(self, cls: type) -> None:
        self._cls = cls

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> core_schema.CoreSchema:
        return core_schema.no_info_before_validator_function(READERS[self._cls], handler(source))

    def __get_pydantic_json_schema__(self, schema: Any, handler: Any) -> Any:
        return {"type": "number"} if self._cls is AS_SECONDS else handler(schema)
