"""Containers in properties that note their own changes, so that a read needs no copy.

A container is a list, a dict, a set or a record. A handler is given the stored one itself. The
first change of each puts a shallow copy of it in the handler's `Touched`. When the handler returns,
`settling` checks only the places that differ from those copies. If it raises, the copies are put
back. Each container also keeps its encoding until it changes, so only what is new is encoded.
"""

from collections.abc import Callable, Iterable
from itertools import chain
from types import MemberDescriptorType
from typing import Any

import msgpack
import msgspec

from shard.schema.class_caches import class_cache
from shard.schema.encoding import pack_value
from shard.schema.plain_forms import in_order
from shard.schema.read_only import Guarded, guarded_type, iterate_in_order, running
from shard.schema.shapes import Shape

Touched = dict[int, tuple[Any, Any]]
"""By `id`: a tracked container and its `contents` as the handler found them, or the `Node` of one
that the handler has dropped and None."""

UNKNOWN_SIZE = 1 << 62

_headers = msgpack.Packer()


class Node(msgspec.Struct, eq=False, gc=False):
    """A container's place in its property. It refers to no container, so it makes no cycle."""

    owner: int
    name: str
    shape: Shape
    parent: "Node | None"
    is_dropped: bool = False
    """Its parent no longer holds it."""
    packed: bytes | None = None
    most_bytes: int = UNKNOWN_SIZE
    """For a whole property: its encoding is no longer than this."""

    def outdate(self) -> "Node":
        """Forget the encodings that hold this one. Return the node of the whole property."""
        node = self
        node.packed = None
        while node.parent is not None:
            node = node.parent
            node.packed = None
        return node


class Tracked(Guarded):
    __slots__ = ()
    _tracked_as: Node


def _note_change(container: Any) -> None:
    transaction: Any = running.transaction
    node = container._tracked_as
    if transaction is None or transaction.id != node.owner:
        raise RuntimeError(
            f"this is part of the property {node.name} of entity {node.owner}, "
            "which only that entity's handlers can change; change a copy.deepcopy() of it"
        )
    if id(container) not in transaction.touched:
        transaction.touched[id(container)] = container, contents(container)


def watch_heap(part: Any) -> Any:
    """Game code is about to get `part`. Note it now if `heapq` could change it unnoticed."""
    if type(part) is _List and (node := part._tracked_as).shape.may_be_heap:
        transaction: Any = running.transaction
        if transaction and transaction.id == node.owner and id(part) not in transaction.touched:
            transaction.touched[id(part)] = part, part.copy()
            if node.shape.holds_heaps:
                for inner in part:
                    watch_heap(inner)
    return part


def _giving_one(method: Callable[..., Any]) -> Callable[..., Any]:
    return lambda container, /, *args: watch_heap(method(container, *args))


def _giving_any(method: Callable[..., Any]) -> Callable[..., Any]:
    def give(container: Any, /, *args: Any) -> Any:
        for part in dict.values(container):
            watch_heap(part)
        return method(container, *args)

    return give


def _pop_first(members: Any) -> Any:
    if not members:
        raise KeyError("pop from an empty set")
    members.remove(first := in_order(members)[0])
    return first


_SLOTS = ("_tracked_as",)
_List = guarded_type(Tracked, list, _note_change, _SLOTS)
_Dict = guarded_type(Tracked, dict, _note_change, _SLOTS)
_Set = guarded_type(Tracked, set, _note_change, _SLOTS, __iter__=iterate_in_order, pop=_pop_first)
_DictOfHeaps: Any = type(
    "dict",
    (_Dict,),
    {
        "__slots__": (),
        "__iter__": lambda self: dict.__iter__(self),  # so that copies go by `__getitem__`
        **{n: _giving_one(getattr(_Dict, n)) for n in ("__getitem__", "get", "pop", "setdefault")},
        **{name: _giving_any(getattr(_Dict, name)) for name in ("values", "items", "popitem")},
    },
)


@class_cache
def _record_type(shape: Shape) -> Any:
    assert shape.record is not None
    cls, names = shape.record.cls, shape.record.names
    heaps = {name: _heap_field(cls, name) for name in names if shape.at(name).may_be_heap}
    return guarded_type(Tracked, cls, _note_change, _SLOTS, **heaps)


def _heap_field(cls: type, name: str) -> property:
    slot = getattr(cls, name, None)
    if isinstance(slot, MemberDescriptorType):
        return property(lambda self: watch_heap(slot.__get__(self)), slot.__set__)
    return property(
        lambda self: watch_heap(vars(self)[name]),
        lambda self, part: vars(self).update({name: part}),
    )


def tracked(value: Any, shape: Shape, owner: int, name: str, parent: Node | None = None) -> Any:
    """A tracked copy of a value that has been checked."""
    if value is None or not shape.is_container:
        return value
    if shape.variants:
        shape = shape.variants[value.__class__]
    node, record = Node(owner, name, shape, parent), shape.record
    made: Any
    if isinstance(value, set):
        set.update(made := set.__new__(_Set), value)
    elif isinstance(value, list):
        if not shape.is_flat:
            item = shape.at(0)
            value = [tracked(part, item, owner, name, node) for part in value]
        list.extend(made := list.__new__(_List), value)
    else:
        value = record.fields(value) if record else value
        if not shape.is_flat:
            value = {k: tracked(part, shape.at(k), owner, name, node) for k, part in value.items()}
        if record:
            made = record.build(value, _record_type(shape))
        else:
            dict.update(made := dict.__new__(_DictOfHeaps if shape.holds_heaps else _Dict), value)
    object.__setattr__(made, "_tracked_as", node)
    return made


def contents(container: Any) -> Any:
    """A plain, shallow copy. A record's is a dict of its fields."""
    if record := container._tracked_as.shape.record:
        return record.fields(container)
    return dict(dict.items(container)) if type(container) is _DictOfHeaps else container.copy()


def refill(container: Any, parts: Any) -> None:
    """The inverse of `contents`, which nothing notes."""
    if record := container._tracked_as.shape.record:
        record.refill(container, parts)
    elif isinstance(container, list):
        list.__setitem__(container, slice(None), parts)
    else:
        container._plain.clear(container)
        container._plain.update(container, parts)


def roll_back(touched: Iterable[tuple[Any, Any]]) -> None:
    for changed, before in [*touched]:
        if before is None:
            changed.is_dropped = False
        else:
            refill(changed, before)
            changed._tracked_as.outdate().most_bytes = UNKNOWN_SIZE


def encoded(value: Any) -> bytes:
    """Like `pack_value`, from what is kept. Not for a value that a handler is still changing."""
    if not isinstance(value, Tracked):
        return pack_value(value)
    node = value._tracked_as
    if node.packed is None:
        parts = contents(value)
        if node.shape.is_flat:
            packed = pack_value(parts)
        elif isinstance(parts, list):
            packed = _headers.pack_array_header(len(parts)) + b"".join(_each_encoded(parts))
        else:
            packed = encoded_map(parts, _each_encoded(parts.values()) if node.shape.item else None)
        node.packed, node.most_bytes = packed, len(packed)
    return node.packed


def encoded_map(parts: dict[Any, Any], values: Iterable[bytes] | None = None) -> bytes:
    """A plain dict whose values may be tracked. Give their encodings if they are at hand."""
    pairs = zip(map(pack_value, parts), values or map(encoded, parts.values()), strict=True)
    header: bytes = _headers.pack_map_header(len(parts))
    return header + b"".join(chain.from_iterable(pairs))


def _each_encoded(containers: Iterable[Any]) -> list[bytes]:
    return [b"\xc0" if c is None else c._tracked_as.packed or encoded(c) for c in containers]
