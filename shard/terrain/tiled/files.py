"""Finds and opens Tiled's files, and hides the differences between its XML and its JSON."""

import json
import math
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

if sys.version_info >= (3, 14):
    from compression import zstd as zstd
else:
    from backports import zstd as zstd

MAX_BYTES = 100_000_000

Node = Element | dict[str, Any]
"""A part of a file in either format. `get` gives an attribute, under the same name in both."""


class Unusable(ValueError):
    """Says what is wrong in words for the map's designer."""


@contextmanager
def reading(part: str) -> Iterator[None]:
    """Name the part in any error. The library checks nothing, so damage raises all kinds."""
    try:
        yield
    except Unusable as error:
        raise Unusable(f"{part}: {error}") from None
    except KeyError as error:
        raise Unusable(f"{part}: {error} is missing; save the file again in Tiled") from error
    except (
        *(ValueError, TypeError, AttributeError, LookupError, ArithmeticError, AssertionError),
        *(OSError, EOFError, RecursionError, zlib.error, zstd.ZstdError),
    ) as error:
        raise Unusable(f"{part}: it is not as Tiled writes it ({error!s:.200})") from error


def locate(path: Path, caller: str | None) -> Path:
    """Look beside the caller's file first: a world's processes differ in their working folder."""
    folders = [Path(caller).parent, Path()] if caller else [Path()]
    places = dict.fromkeys((folder / path.expanduser()).absolute() for folder in folders)
    for place in places:
        if place.is_file():
            return place
    raise FileNotFoundError(f"there is no map file {' or '.join(map(str, places))}")


def load(path: Path, kind: str) -> Node:
    """A "map", "tileset" or "template". Its content decides the format, and not its suffix."""
    if not path.is_file():
        raise Unusable("there is no such file; keep it with the map, in the world file's folder")
    if path.stat().st_size > MAX_BYTES:
        raise Unusable(f"it is over {MAX_BYTES // 10**6} MB; choose a compressed layer format")
    try:
        data = path.read_bytes()
    except OSError as error:
        raise Unusable(f"it cannot be read: {error.strerror}") from None
    start = data[:1024].lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n")[:1]  # past a byte order mark
    if start not in (b"<", b"{"):
        raise Unusable(f"it is not a Tiled {kind} in XML or JSON" if data else "it is empty")
    try:
        root: Node = ElementTree.fromstring(data) if start == b"<" else json.loads(data)
    except (ElementTree.ParseError, ValueError) as error:
        raise Unusable(f"it is cut short or damaged: {error}") from None
    found = root.tag if isinstance(root, Element) else root.get("type")
    if found != kind:
        other = f" but a {found}" if found in ("map", "tileset", "template") else ""
        raise Unusable(f"it is not a Tiled {kind}{other}")
    return root


def children(node: Node, tag: str) -> list[Node]:
    """The elements with this tag, which JSON lists under its plural."""
    return [*(node.findall(tag) if isinstance(node, Element) else node.get(f"{tag}s", ()))]


def child(node: Node, tag: str) -> Node | None:
    return node.find(tag) if isinstance(node, Element) else node.get(tag)


def number(node: Node, key: str, default: float | None = None) -> float:
    given = node.get(key, default)
    if given is None:
        raise KeyError(key)
    with suppress(TypeError, ValueError):
        if math.isfinite(value := float(given)):
            return value
    raise Unusable(f"its {key} is {given!r:.40}, which is not a number")


def class_of(node: Node) -> str:
    """Tiled 1.9 wrote "class", and the versions before and after it write "type"."""
    return str(node.get("class") or node.get("type") or "")


def properties_of(node: Node) -> dict[str, Any]:
    """Custom properties as JSON has them. In XML the library loses those that have members."""
    if isinstance(node, Element):
        return {one.attrib["name"]: _value(one) for one in node.findall("properties/property")}
    found = {}
    for one in node.get("properties", ()):
        if one.get("type") == "list":
            raise _list_refused(one)
        found[one["name"]] = float(one["value"]) if one.get("type") == "float" else one["value"]
    return found


def _list_refused(node: Node) -> Unusable:
    return Unusable(f"its property {node.get('name')!r} is a list, which is not read; use a class")


def _value(element: Element) -> Any:
    text = element.get("value", element.text or "")
    match element.get("type"):
        case "class":
            return properties_of(element)
        case "bool":
            return text == "true"
        case "int" | "object":
            return int(text)
        case "float":
            return float(text)
        case "list":
            raise _list_refused(element)
    return text
