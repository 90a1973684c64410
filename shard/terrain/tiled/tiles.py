"""Reads which cells of a tile layer hold a tile. Its size is checked before it is unpacked."""

import base64
import zlib
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import NDArray
from pytiled_parser import TileLayer
from pytiled_parser.parsers.json import layer as json_layer
from pytiled_parser.parsers.tmx import layer as tmx_layer

from shard.arrays import Flags
from shard.terrain.nav_grid import MAX_SIDE
from shard.terrain.tiled.files import Node, Unusable, child, children, number, zstd

TILE_BITS = 0x0FFFFFFF
"""The bits of a tile's number above these say how it is flipped."""

_ZLIB_OR_GZIP = 32 + zlib.MAX_WBITS


class Block(NamedTuple):
    """The tiles of a whole layer, or of one chunk of an infinite map's layer."""

    column: int
    row: int
    filled: Flags


def size_of(node: Node) -> tuple[int, int]:
    width, height = int(number(node, "width")), int(number(node, "height"))
    check_size(width, height)
    return width, height


def check_size(width: int, height: int) -> None:
    if not 0 < min(width, height) <= max(width, height) <= MAX_SIDE:
        raise Unusable(
            f"it is {width:,} by {height:,} tiles, and a terrain has 1 to {MAX_SIDE:,} a side"
        )


def read_blocks(layer: Node, infinite: bool) -> list[Block]:
    data = child(layer, "data") if isinstance(layer, Element) else layer
    if data is None:
        raise KeyError("data")
    encoding, compression = data.get("encoding") or "", data.get("compression") or ""
    if encoding not in ("", "csv", "base64") or compression not in ("", "zlib", "gzip", "zstd"):
        named = f"{encoding} {compression}".strip()
        raise Unusable(f"its format, {named}, is not known; choose another in the map's properties")
    if not infinite:
        return [Block(0, 0, _filled(data, size_of(layer), encoding, compression))]
    chunks = [(chunk, size_of(chunk)) for chunk in children(data, "chunk")]
    if not chunks and _has_tiles(data):
        raise Unusable("the map is infinite, but this layer's tiles are not in chunks")
    if sum(width * height for _, (width, height) in chunks) > MAX_SIDE**2:
        raise Unusable(f"it has more than the {MAX_SIDE:,} by {MAX_SIDE:,} tiles of a terrain")
    return [
        Block(
            int(number(one, "x")), int(number(one, "y")), _filled(one, size, encoding, compression)
        )
        for one, size in chunks
    ]


def _has_tiles(data: Node) -> bool:
    if isinstance(data, Element):
        return bool(len(data) or (data.text or "").strip())
    return bool(data.get("data"))


def _filled(data: Node, size: tuple[int, int], encoding: str, compression: str) -> Flags:
    width, height = size
    if not _has_tiles(data):
        raise Unusable("it has no tile data")
    content: Any = data.text if isinstance(data, Element) else data["data"]
    if encoding == "base64":
        unpacked = _unpack(base64.b64decode(content), compression, 4 * width * height)
        _check_count(len(unpacked) / 4, size)
        return _holds_a_tile(np.frombuffer(unpacked, "<u4"), size)
    if isinstance(data, Element):
        if not encoding:  # an element for each tile, which the library does not read
            content = ",".join(tile.get("gid", "0") for tile in data.findall("tile"))
        _check_count(content.count(",") + 1, size)
    else:
        _check_count(len(content), size)

    if isinstance(data, Element):
        element = Element("layer", width=str(width), height=str(height))
        element.append(Element("data", encoding="csv"))
        element[0].text = content
        parsed = tmx_layer.parse(element, "utf-8")
    else:
        raw: Any = {"type": "tilelayer", "name": "", "opacity": 1, "visible": True}
        raw |= {"width": width, "height": height, "data": content}
        parsed = json_layer.parse(raw, "")
    assert isinstance(parsed, TileLayer)
    return _holds_a_tile(np.array(parsed.data, np.uint32), size)


def _holds_a_tile(tiles: NDArray[np.uint32], size: tuple[int, int]) -> Flags:
    filled: Flags = tiles.reshape(size[::-1]) & TILE_BITS != 0
    return filled


def _check_count(count: float, size: tuple[int, int]) -> None:
    if count != size[0] * size[1]:
        which = "few" if count < size[0] * size[1] else "many"
        raise Unusable(f"it has too {which} tiles for its size of {size[0]} by {size[1]}")


def _unpack(packed: bytes, compression: str, limit: int) -> bytes:
    """It stops just past `limit` bytes, so a small file cannot fill the memory."""
    if not compression:
        return packed
    stream = zstd.ZstdDecompressor() if compression == "zstd" else zlib.decompressobj(_ZLIB_OR_GZIP)
    unpacked: bytes = stream.decompress(packed, limit + 1)
    if len(unpacked) == limit and (stream.unused_data or not stream.eof):
        raise ValueError("its packed data is cut short, or has more after its end")
    return unpacked
