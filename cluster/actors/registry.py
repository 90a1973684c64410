"""What a world keeps in an existing cluster's key-value store, under its Ray namespace."""

from collections.abc import Collection
from typing import Any

import msgspec
import ray
from ray.experimental.internal_kv import (
    _internal_kv_del,
    _internal_kv_get,
    _internal_kv_list,
    _internal_kv_put,
)

from cluster.config import WorldConfig
from cluster.errors import UserError
from cluster.game_code.bundle import Bundle

_ENTRY, _CURRENT, _CLOSING = b"entry", b"parcel", b"closing"
"""`down` has to find and delete these keys of a world that an earlier release runs."""

_BUNDLE = b"bundle/"


class Entry(msgspec.Struct):
    """It exists from the start of `up` to the end of `down`."""

    run: str
    source_name: str
    text: str
    path: str | None
    store: str
    """An absolute path, or a URL without its password."""
    version: str = ""
    """The bundle that it was started with."""


def claim(world: WorldConfig, run: str, version: str) -> bool:
    """Register the world. Return False if a world of this name is registered already."""
    path = None if world.path is None else str(world.path)
    entry = Entry(run, world.source.name, world.source.text, path, str(world.store), version)
    return not _call(_internal_kv_put, _ENTRY, msgspec.json.encode(entry), overwrite=False)


def read() -> Entry | None:
    data = _call(_internal_kv_get, _ENTRY)
    return None if data is None else msgspec.json.decode(data, type=Entry)


class ClusterBundles:
    """The `Bundles` of a world on a cluster. The first stays, since gateways use its files."""

    def current(self) -> str:
        return str(self._get(_CURRENT).decode())

    def set_current(self, version: str) -> None:
        _call(_internal_kv_put, _CURRENT, version.encode())

    def get(self, version: str) -> Bundle:
        return msgspec.msgpack.decode(self._get(_BUNDLE + version.encode()), type=Bundle)

    def put(self, bundle: Bundle) -> None:
        _call(_internal_kv_put, _BUNDLE + bundle.version.encode(), msgspec.msgpack.encode(bundle))

    def keep_only(self, versions: Collection[str]) -> None:
        kept = {*versions, entry.version if (entry := read()) else ""}
        for key in _call(_internal_kv_list, _BUNDLE):
            if key.removeprefix(_BUNDLE).decode() not in kept:
                _call(_internal_kv_del, key)

    def _get(self, key: bytes) -> bytes:
        if (value := _call(_internal_kv_get, key)) is None:
            raise UserError("the game's code is no longer on the cluster; deploy it again")
        return bytes(value)


def close(run: str) -> None:
    """Forbid this run to start any more processes."""
    _call(_internal_kv_put, _CLOSING, run.encode())


def is_open(run: str) -> bool:
    """Whether this run may start processes."""
    entry = read()
    return bool(entry and entry.run == run and _call(_internal_kv_get, _CLOSING) != run.encode())


def clear() -> None:
    for key in (*_call(_internal_kv_list, _BUNDLE), _CURRENT, _ENTRY, _CLOSING):
        _call(_internal_kv_del, key)


def _call(operation: Any, *arguments: object, **options: object) -> Any:
    return operation(*arguments, namespace=ray.get_runtime_context().namespace, **options)
