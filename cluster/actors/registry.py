"""What a world keeps in an existing cluster's key-value store, under its Ray namespace."""

from typing import Any

import msgspec
import ray
from ray.experimental.internal_kv import _internal_kv_del, _internal_kv_get, _internal_kv_put

from cluster.config import WorldConfig

_ENTRY, _BUNDLE, _CLOSING = b"entry", b"parcel", b"closing"
"""A running world of an earlier release has used these keys, so they cannot change."""


class Entry(msgspec.Struct):
    """It exists from the start of `up` to the end of `down`."""

    run: str
    source_name: str
    text: str
    path: str | None
    store: str
    """An absolute path, or a URL without its password."""


def claim(world: WorldConfig, run: str) -> bool:
    """Register the world. Return False if a world of this name is registered already."""
    path = None if world.path is None else str(world.path)
    entry = Entry(run, world.source.name, world.source.text, path, str(world.store))
    return not _call(_internal_kv_put, _ENTRY, msgspec.json.encode(entry), overwrite=False)


def read() -> Entry | None:
    data = _call(_internal_kv_get, _ENTRY)
    return None if data is None else msgspec.json.decode(data, type=Entry)


def put_bundle(bundle: bytes) -> None:
    _call(_internal_kv_put, _BUNDLE, bundle)


def bundle() -> bytes:
    return _call(_internal_kv_get, _BUNDLE) or b""


def close(run: str) -> None:
    """Forbid this run to start any more processes."""
    _call(_internal_kv_put, _CLOSING, run.encode())


def is_open(run: str) -> bool:
    """Whether this run may start processes."""
    entry = read()
    return bool(entry and entry.run == run and _call(_internal_kv_get, _CLOSING) != run.encode())


def clear() -> None:
    for key in (_BUNDLE, _ENTRY, _CLOSING):
        _call(_internal_kv_del, key)


def _call(operation: Any, *arguments: object, **options: object) -> Any:
    return operation(*arguments, namespace=ray.get_runtime_context().namespace, **options)
