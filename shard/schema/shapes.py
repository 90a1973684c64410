"""The type of each place in a property, so that a change is checked without the rest."""

import inspect
from types import NoneType, UnionType
from typing import Annotated, Any, NotRequired, Union, get_args, get_origin

from typing_extensions import is_typeddict

from shard.schema.property_types import Check, is_mutable, members_of
from shard.schema.records import RecordClass
from shard.schema.typed_forms import is_class_form


class Untrackable(Exception):
    """A change to one part of this type may make another part invalid."""


class Shape:
    """The type of one place in a property, given as a `strict_form`."""

    def __init__(self, form: Any) -> None:
        form = get_args(form)[0] if get_origin(form) is NotRequired else form
        self.check = Check(form, "")
        self.key: Check | None = None
        """For a dict's keys, or a set's members."""
        self.item: Shape | None = None
        self.fields: dict[str, Shape] | None = None
        self.record: RecordClass | None = None
        self.variants: dict[type, Shape] = {}
        """For a union of records: the shape of each class."""
        self.check_size: Check | None = None
        """What must hold when it gains or loses a part."""
        members = [member for member in members_of(form) if member is not NoneType]
        if members and all(is_class_form(member) and member.record for member in members):
            self._take_records(members)
        elif is_mutable(form):
            if len(members) > 1:
                raise Untrackable
            self._take_container(members[0], _limits_of(form))
        inner: list[Shape] = [self.item] if self.item else [*(self.fields or {}).values()]
        self.is_container = bool(inner or self.key or self.variants) or self.fields is not None
        self.is_flat = not any(part.is_container for part in inner)
        self.may_be_heap: bool = self.item is not None and not self.key and self.item.is_ordered
        """`heapq` changes a list without calling its methods, so it is copied when it is read."""
        self.holds_heaps: bool = any(part.may_be_heap for part in inner)

    @property
    def is_ordered(self) -> bool:
        """Whether `<` may work on its values."""
        if self.record or self.variants:
            classes: list[Any] = [self.record.cls] if self.record else [*self.variants]
            return any(
                inspect.isfunction(c.__lt__) or inspect.isfunction(c.__gt__) for c in classes
            )
        return self.fields is None and not (self.key and self.item)

    def at(self, key: Any) -> "Shape":
        return self.item or self.fields[key]  # type: ignore[index]

    def _take_records(self, forms: list[Any]) -> None:
        if len(forms) > 1:
            self.variants = {form.cls: Shape(form) for form in forms}
        else:
            self.record = forms[0].record
            self.fields = {name: Shape(part) for name, part in forms[0].fields.items()}

    def _take_container(self, form: Any, limits: list[Any]) -> None:
        origin, parts = get_origin(form), get_args(form)
        if is_typeddict(form):
            self.fields = {name: Shape(part) for name, part in form.__annotations__.items()}
            self.check_size = self.check
            return
        if origin not in (list, dict, set) or not parts:  # a bare `typing.List` has none
            raise Untrackable
        self.key = None if origin is list else Check(parts[0], "")
        self.item = None if origin is set else Shape(parts[-1])
        if limits:
            self.check_size = Check(Annotated[origin[*[Any] * len(parts)], *limits], "")


def _limits_of(form: Any) -> list[Any]:
    origin, parts = get_origin(form), get_args(form)
    if origin is Annotated:
        return [*_limits_of(parts[0]), *parts[1:]]
    is_union = origin in (Union, UnionType)
    return [limit for part in parts for limit in _limits_of(part)] if is_union else []
