"""Takes apart and puts together records: the instances of dataclasses and of pydantic models.

A copy is made without the class's own code, such as `__post_init__` or a validator. That ran when
the value was first made, and might change it if it ran again at each handoff.
"""

import dataclasses
from collections.abc import Callable
from functools import cached_property
from typing import Any

from shard.schema.class_caches import class_cache

_set = object.__setattr__


class RecordClass:
    def __init__(self, cls: Any) -> None:
        self.cls = cls
        self.is_model = not dataclasses.is_dataclass(cls)
        if self.is_model:
            self.names = tuple(cls.model_fields)
            self.is_frozen = bool(cls.model_config.get("frozen"))
        else:
            self.names = tuple(field.name for field in dataclasses.fields(cls))
            self.is_frozen = cls.__dataclass_params__.frozen

    def fields(self, record: object) -> dict[str, Any]:
        try:
            return {name: getattr(record, name) for name in self.names}
        except AttributeError as error:
            raise ValueError(str(error)) from None

    def other_attributes(self, record: object) -> list[str]:
        """What it holds that a copy would lack. A cached property can be worked out again."""
        held = [*getattr(record, "__dict__", ())]
        if self.is_model:
            held += record.__pydantic_extra__ or ()  # type: ignore[attr-defined]
        if len(held) <= len(self.names) and tuple(held) == self.names[: len(held)]:
            return []
        others = (name for name in held if name not in self.names)
        return [n for n in others if not isinstance(getattr(self.cls, n, None), cached_property)]

    def build(self, fields: dict[str, Any], subclass: type | None = None) -> Any:
        record: Any = object.__new__(subclass or self.cls)
        if self.is_model:
            _set(record, "__pydantic_fields_set__", set(fields))
            _set(record, "__pydantic_extra__", {} if self._allows_extra else None)
            _set(record, "__pydantic_private__", None)
        for name, value in fields.items():
            _set(record, name, value)
        return record

    def refill(self, record: object, fields: dict[str, Any]) -> None:
        """Give it these fields, past any guard, and drop what it has cached."""
        if hasattr(record, "__dict__"):
            vars(record).clear()
        for name, value in fields.items():
            _set(record, name, value)

    @cached_property
    def _allows_extra(self) -> bool:
        return bool(self.cls.model_config.get("extra") == "allow")


def _record_class(cls: type) -> RecordClass | None:
    """None for any other class. Pass it a value's `__class__`, which looks through a guard."""
    is_model = hasattr(cls, "__pydantic_validator__") and hasattr(cls, "model_construct")
    return RecordClass(cls) if is_model or dataclasses.is_dataclass(cls) else None


record_class: Callable[[type], RecordClass | None] = class_cache(_record_class)


def is_named_tuple(cls: object) -> bool:
    return isinstance(cls, type) and issubclass(cls, tuple) and hasattr(cls, "_fields")
