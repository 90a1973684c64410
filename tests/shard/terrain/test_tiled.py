"""Maps in Tiled's two formats. The expected cells and positions are worked out from the drawing."""

import base64
import gzip
import json
import math
import runpy
import struct
import subprocess
import sys
import zlib

import pytest

from shard.terrain import Terrain
from shard.terrain.tiled.files import zstd

ROOM = ["#...", "#.#.", "..##"]
FLIPPED = 0xF000_0000
GIDS = [1, 0, 0, 0, 2 | FLIPPED, 0, 0x8000_0001, FLIPPED, 0, 0, 300, 1]
PACKERS = {"": bytes, "zlib": zlib.compress, "gzip": gzip.compress, "zstd": zstd.compress}
FORMATS = [("tmx", "xml"), *((f, e) for f in ("tmx", "json") for e in ("csv", *PACKERS))]
SIZES = {"width": 4, "height": 3, "tilewidth": 16, "tileheight": 16, "orientation": "orthogonal"}


def tag(name, inside="", /, **attributes):
    listed = "".join(f' {key}="{value}"' for key, value in attributes.items())
    return f"<{name}{listed}>{inside}</{name}>"


def packed(gids, how):
    return base64.b64encode(PACKERS[how](struct.pack(f"<{len(gids)}I", *gids))).decode()


def tmx_tiles(gids=GIDS, how="csv", name="collisions", **attributes):
    """`gids` may be a dict of chunks of 4 by 3 tiles, by their position."""

    def text(gids):
        if how == "xml":
            return "".join(tag("tile", gid=gid) if gid else "<tile/>" for gid in gids)
        return f"\n{','.join(map(str, gids)) if how == 'csv' else packed(gids, how)}\n"

    if isinstance(gids, dict):
        inside = "".join(
            tag("chunk", text(some), x=x, y=y, width=4, height=3) for (x, y), some in gids.items()
        )
    else:
        inside = text(gids)
    form = {"xml": {}, "csv": {"encoding": "csv"}, "": {"encoding": "base64"}}
    data = tag("data", inside, **form.get(how, {"encoding": "base64", "compression": how}))
    return tag("layer", data, name=name, **{"width": 4, "height": 3} | attributes)


def json_tiles(gids=GIDS, how="csv", name="collisions"):
    def data(gids):
        return gids if how == "csv" else packed(gids, how)

    layer = {"type": "tilelayer", "name": name, "width": 4, "height": 3}
    if how != "csv":
        layer |= {"encoding": "base64", "compression": how}
    if not isinstance(gids, dict):
        return layer | {"data": data(gids)}
    size = {"width": 4, "height": 3}
    return layer | {"chunks": [{"x": x, "y": y, "data": data(gids[x, y])} | size for x, y in gids]}


def tmx_map(*parts, **attributes):
    return tag("map", "".join(parts), **SIZES | attributes)


def json_map(*layers, **attributes):
    return json.dumps({"type": "map", "layers": layers} | SIZES | attributes)


def objects(*some, name="things", **attributes):
    return tag("objectgroup", "".join(some), name=name, **attributes)


def thing(inside="", **attributes):
    return tag("object", inside, **{"id": 1, "x": 0, "y": 0} | attributes)


def drawn(terrain):
    return ["".join(".#"[int(cell)] for cell in row) for row in terrain._grid.blocked]


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "town.map"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return Terrain.from_tiled(path, **options)

    return read


@pytest.mark.parametrize(("form", "how"), FORMATS)
def test_every_layer_format_gives_the_same_walls(read, form, how):
    text = tmx_map(tmx_tiles(how=how)) if form == "tmx" else json_map(json_tiles(how=how))
    terrain = read(text, layer="collisions", cell=10, origin=(5, 7))
    same = Terrain.from_text("\n".join(ROOM), cell=10, origin=(5, 7))
    assert (drawn(terrain), terrain.bounds) == (ROOM, same.bounds)


@pytest.mark.parametrize(("form", "how"), FORMATS)
def test_an_infinite_map_covers_the_tiles_of_all_layers(read, form, how):
    whole, tiles = (tmx_map, tmx_tiles) if form == "tmx" else (json_map, json_tiles)
    ground = tiles({(0, 0): [0, 1] + [0] * 10, (40, 30): [0] * 12}, how, "ground")
    layers = ground, tiles({}, how, "empty"), tiles({(-4, -3): GIDS}, how)
    terrain = read(whole(*layers, infinite=1), cell=2, origin=(100, 100))
    assert drawn(terrain) == ["#.....", "#.#...", "..##..", "......"]
    assert terrain.bounds == (92, 94, 104, 102)


@pytest.mark.parametrize("side", [1, 8, 200])
def test_zstd_layers_of_several_sizes_are_read(read, side):
    size = {"width": side, "height": side}
    assert (
        drawn(read(tmx_map(tmx_tiles([1] * side**2, "zstd", **size), **size)))
        == ["#" * side] * side
    )


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("text", [tmx_map(tmx_tiles(name="é")), json_map(json_tiles(name="é"))])
def test_a_byte_order_mark_is_read(read, text, encoding):
    assert drawn(read(text.encode(encoding), layer="é")) == ROOM


def test_groups_add_their_offsets_and_tell_layers_apart(read):
    first = tag("group", tmx_tiles(offsety=-16, visible=0), name="a", offsetx=16)
    second = tag("group", tmx_tiles() + objects(thing(x=56, y=8)), name="b")
    things = tag("group", objects(thing(x=8, y=8), offsetx=4), name="c", offsetx=4, offsety=16)
    text = tmx_map(first, second, things)
    assert drawn(read(text, layer="a/collisions")) == [".#.#", "...#", "...."]
    terrain = read(text, layer="b")
    assert drawn(terrain) == ["#..#", "#.#.", "..##"]
    assert [(one.x, one.y, one.layer) for one in terrain.spawn_points] == [(1, 1.5, "things")]
    with pytest.raises(ValueError, match=r"2 layers are named .*'a/collisions', 'b/collisions'"):
        read(text)


def test_an_offset_of_part_of_a_tile_is_rounded_with_a_warning(read):
    with pytest.warns(UserWarning, match="offset by part of a tile"):
        assert drawn(read(tmx_map(tmx_tiles(offsetx=13)))) == [".#..", ".#.#", "...#"]


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        (thing(x=14, y=-50, width=36, height=84), [".##.", ".##.", "...."]),
        (thing(x=32, width=48, height=16, rotation=90), [".#..", ".#..", ".#.."]),
        (thing("<ellipse/>", width=64, height=48), [".##.", "####", ".##."]),
        (thing(tag("polygon", points="0,0 64,0 0,48")), ["###.", "##..", "#..."]),
        (thing(tag("polyline", points="-99,8 24,8 56,40")), ["##..", "..#.", "...#"]),
        (thing("<point/>", x=40, y=20), ["....", "..#.", "...."]),
    ],
)
def test_shapes_as_walls(read, shape, expected):
    terrain = read(tmx_map(objects(shape, name="collisions")))
    assert (drawn(terrain), terrain.areas, terrain.spawn_points) == (expected, (), ())


def test_a_wall_too_thin_to_block_is_warned_of(read):
    with pytest.warns(UserWarning, match=r"ids \[7\] block nothing"):
        read(tmx_map(objects(thing(id=7, width=4, height=48), name="collisions")))


def test_objects_scale_with_tiles_that_are_not_square(read):
    things = objects(
        thing("<point/>", id=4, name="start", type="Hero", x=48, y=8),
        thing(name="inn", x=32, y=16, width=64, height=16, **{"class": "Safe"}),
        thing(name="turned", x=64, width=32, height=32, rotation=90),
        thing("<ellipse/>", name="pond", width=64, height=32),
        thing(tag("polygon", points="0,0 64,0 32,16 64,32 0,32"), name="bay"),
        thing(tag("polyline", points="0,0 32,16 0,32"), name="patrol", x=32),
        thing("<text>A note</text>", width=10, height=10),
    )
    terrain = read(tmx_map(tmx_tiles(), things, tilewidth=32), cell=10, origin=(100, 200))
    (start,) = terrain.spawn_points
    assert (start.id, start.name, start.kind, start.x, start.y) == (4, "start", "Hero", 115, 205)
    inn, turned, pond, bay, patrol = terrain.areas
    assert (inn.kind, inn.bounds, inn.x, inn.y) == ("Safe", (110, 210, 130, 220), 120, 215)
    assert [inn.contains(p) for p in [(110, 210), (130, 215), (120, 220)]] == [True, False, False]
    assert (turned.bounds, turned.rotation) == ((110, 200, 120, 220), 90)
    assert all(math.dist(point, (110, 210)) == pytest.approx(10) for point in pond.points)
    assert [pond.contains(p) for p in [(103, 203), (102, 202)]] == [True, False]
    assert [bay.contains(p) for p in [(105, 210), (115, 210), (115, 202)]] == [True, False, True]
    assert patrol.points == ((110, 200), (120, 210), (110, 220))
    assert not patrol.contains((112, 210))


def test_an_isometric_map_is_read_as_its_grid(read):
    things = objects(
        thing(x=16, y=32), thing(width=32, height=16, rotation=180), offsetx=16, offsety=8
    )
    terrain = read(tmx_map(tmx_tiles(), things, orientation="isometric", tilewidth=32))
    assert drawn(terrain) == ROOM
    assert [(one.x, one.y) for one in terrain.spawn_points] == [(2, 2)]
    assert terrain.areas[0].bounds == (-1, -1, 1, 0)


def test_properties_are_the_same_in_both_formats(read):
    given = [
        ("level", "int", 3, "3"),
        ("speed", "float", 2, "2"),
        ("boss", "bool", False, "false"),
        ("tint", "color", "", ""),
        ("script", "file", "a/b.lua", "a/b.lua"),
        ("door", "object", 12, "12"),
        ("code", "string", "007", "007"),
    ]
    members = tag("properties", tag("property", name="gold", type="int", value=5))
    in_xml = "".join(tag("property", name=n, type=t, value=text) for n, t, _, text in given)
    in_xml += tag("property", members, name="loot", type="class") + tag(
        "property", "a\nb", name="say"
    )
    given += [("loot", "class", {"gold": 5}, None), ("say", "string", "a\nb", None)]
    in_json = [{"name": name, "type": kind, "value": value} for name, kind, value, _ in given]
    layer = {"type": "objectgroup", "objects": [{"id": 1, "point": True, "properties": in_json}]}
    expected = {name: value for name, _, value, _ in given} | {"speed": 2.0}
    for text in (
        tmx_map(tmx_tiles(), objects(thing(tag("properties", in_xml)))),
        json_map(json_tiles(), layer),
    ):
        (point,) = read(text).spawn_points
        point.properties["loot"].clear()
        assert repr(point.properties) == repr(expected)


@pytest.mark.parametrize(
    ("alignment", "rotation", "middle"),
    [("unspecified", 0, (3, 1.5)), ("unspecified", 90, (2.5, 3)), ("topright", 0, (1, 2.5))],
)
def test_a_tile_object_spawns_at_its_middle(read, alignment, rotation, middle):
    tileset = tag("tileset", tag("tile", id=2, type="Chest"), firstgid=5, objectalignment=alignment)
    chest = thing(gid=7 | FLIPPED, x=32, y=32, width=32, height=16, rotation=rotation)
    unused = tag("tileset", firstgid=1, source="gone.tsx")
    (point,) = read(tmx_map(unused, tileset, tmx_tiles(), objects(chest))).spawn_points
    assert (point.kind, (point.x, point.y)) == ("Chest", middle)


@pytest.mark.parametrize("form", ["tmx", "json"])
def test_an_object_overrides_its_template_which_overrides_its_tile(read, tmp_path, form):
    def values(**given):
        return [{"name": name, "value": value} for name, value in given.items()]

    def xml_values(**given):
        return tag("properties", "".join(tag("property", **one) for one in values(**given)))

    (parts := tmp_path / "parts").mkdir()
    tile = tag("tile", xml_values(a="tile", b="tile", c="tile"), id=0, type="Wolf")
    (parts / "beasts.tsx").write_text(tag("tileset", tag("image", source="gone.png") + tile))
    wolf = {"name": "wolf", "gid": 1, "width": 16, "height": 16}
    template = {"type": "template", "tileset": {"firstgid": 1, "source": "beasts.tsx"}}
    template["object"] = wolf | {"properties": values(b="template", c="template")}
    (parts / "wolf.tj").write_text(json.dumps(template))
    pond = tag("object", "<ellipse/>", name="pond", type="Water", width=16, height=16)
    (parts / "pond.tx").write_text(tag("template", pond))
    first = {"id": 1, "template": "parts/wolf.tj", "x": 0, "y": 32, "width": 32, "height": 32}
    second = {"id": 2, "template": "parts/pond.tx", "x": 16, "y": 16, "name": "well"}
    if form == "tmx":
        text = tmx_map(tmx_tiles(), objects(thing(xml_values(c="own"), **first), thing(**second)))
    else:
        both = [first | {"properties": values(c="own")}, second]
        text = json_map(json_tiles(), {"type": "objectgroup", "objects": both})
    terrain = read(text)
    point, well = terrain.spawn_point("wolf"), terrain.area("well")
    assert (point.kind, point.x, point.y) == ("Wolf", 1, 1)
    assert point.properties == {"a": "tile", "b": "template", "c": "own"}
    assert (well.kind, well.shape, well.bounds) == ("Water", "ellipse", (1, 1, 2, 2))


def test_a_name_must_belong_to_one_object(read):
    terrain = read(tmx_map(tmx_tiles(), objects(thing(name="rat"), thing(name="rat"))))
    with pytest.raises(LookupError, match="2 spawn points are named 'rat'"):
        terrain.spawn_point("rat")
    with pytest.raises(LookupError, match="no spawn point is named 'Rat'; the names are 'rat'"):
        terrain.spawn_point("Rat")
    with pytest.raises(LookupError, match="no area is named 'inn'"):
        Terrain([[False]]).area("inn")


LOST_TILESET = tag("tileset", firstgid=1, source="gone.tsx")
REFUSED = [
    ("", "it is empty"),
    (b"\x89PNG\r\n", "not a Tiled map in XML or JSON"),
    ("<html/>", "not a Tiled map"),
    ('{"name": "a package"}', "not a Tiled map"),
    ("<tileset/>", "not a Tiled map but a tileset"),
    (tmx_map(tmx_tiles())[:-9], "cut short or damaged: .*line"),
    (json_map(json_tiles())[:-9], "cut short or damaged: .*line"),
    ('{"a":' * 100_000, "not as Tiled writes it"),
    (tmx_map(tmx_tiles(), orientation="hexagonal"), "orientation is hexagonal"),
    (json_map(json_tiles(), orientation="staggered"), "orientation is staggered"),
    (tmx_map(tmx_tiles(), tilewidth=0), "tiles are 0 by 16 pixels"),
    (tmx_map(tmx_tiles(), width=4097), "4,097 by 3 tiles"),
    (tmx_map(tmx_tiles(width=10**9)), "layer 'collisions': it is 1,000,000,000 by 3 tiles"),
    (tmx_map(tmx_tiles({(0, 0): GIDS, (10**9, 0): GIDS}), infinite=1), "1,000,000,004 by 3"),
    (tmx_map(tmx_tiles({}), infinite=1), "infinite and has no tiles"),
    (tmx_map(tmx_tiles(), infinite=1), "not in chunks"),
    (tmx_map(tmx_tiles(name="Walls")), "no layer 'collisions'; its layers are 'Walls'"),
    (tmx_map(tag("imagelayer", name="collisions")), "is an image"),
    (tmx_map(tmx_tiles(GIDS[1:])), "too few tiles for its size of 4 by 3"),
    (json_map(json_tiles(GIDS[1:])), "too few tiles"),
    *((tmx_map(tmx_tiles(GIDS * 1000, how)), "too many tiles") for how in PACKERS),
    *(
        (json_map(json_tiles(how=how) | {"data": packed(GIDS, how)[:-8]}), "layer 'collisions': ")
        for how in PACKERS
    ),
    (tmx_map(tmx_tiles(["x", *GIDS[1:]])), "layer 'collisions': .*'x'"),
    (tmx_map(tmx_tiles(how="zlib")).replace("zlib", "lzma"), "base64 lzma, is not known"),
    (tmx_map(tmx_tiles(), objects(thing(x="nan"))), "object 1: its x is 'nan'"),
    (tmx_map(tmx_tiles(), objects(thing(y="1,5"))), "object 1: its y is '1,5'"),
    (tmx_map(tmx_tiles(), objects(thing(width=1e300))), "object 1: its position or size"),
    (tmx_map(tmx_tiles(), objects(thing(gid=3))), "number 3, is in no tileset"),
    (tmx_map(tmx_tiles(), objects(thing(template="gone.tx"))), "gone.tx: there is no such file"),
    (tmx_map(LOST_TILESET, tmx_tiles(), objects(thing(gid=1))), "gone.tsx: there is no such file"),
]


@pytest.mark.parametrize(("content", "error"), REFUSED, ids=[error for _, error in REFUSED])
def test_what_cannot_be_used_is_refused_with_the_reason(read, content, error):
    with pytest.raises(ValueError, match=rf"town\.map: .*{error}"):
        read(content)


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "huge.tmx").open("wb") as file:
        file.truncate(100_000_001)
    with pytest.raises(ValueError, match="over 100 MB"):
        Terrain.from_tiled(tmp_path / "huge.tmx")


def test_a_relative_path_starts_beside_the_game_and_then_in_the_working_folder(
    tmp_path, monkeypatch
):
    (game := tmp_path / "game").mkdir()
    (game / "town.tmx").write_text(tmx_map(tmx_tiles()))
    (tmp_path / "town.tmx").write_text(tmx_map(tmx_tiles([0] * 12)))
    (game / "game.py").write_text(
        "from shard.terrain import Terrain\nTOWN = Terrain.from_tiled('town.tmx')"
    )
    monkeypatch.chdir(tmp_path)
    assert drawn(runpy.run_path(game / "game.py")["TOWN"]) == ROOM
    assert drawn(Terrain.from_tiled("town.tmx")) == ["...."] * 3
    with pytest.raises(FileNotFoundError, match=r"no map file .*cave\.tmx or .*cave\.tmx"):
        Terrain.from_tiled("cave.tmx")


def test_the_library_is_not_imported_until_it_is_used():
    code = (
        "import sys, shard.terrain; print({'pytiled_parser', 'backports.zstd'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
