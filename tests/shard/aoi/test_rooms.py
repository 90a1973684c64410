import itertools
import pickle
import re
from fractions import Fraction
from math import inf, nan

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cluster.config.source import MAX_BYTES
from shard.aoi.rooms import areas, sight_lines
from worldshard.aoi import Door, Room, Rooms, load_rooms

FILE = """\
max_doors = 2

[[room]]
name = "hall"
rectangle = [0, 0, 10, 10]

[[room]]
name = "caf\u00e9"
polygon = [
  [10, 0],
  [20, 0],
  [10, 10]
]
layer = 3
sees = ["outside"]

[[door]]
between = ["hall", "caf\u00e9"]
span = [[10, 4], [10, 6]]
"""
PLAN = Rooms(
    [
        Room("hall", (0, 0, 10, 10)),
        Room("caf\u00e9", polygon=[(10, 0), (20, 0), (10, 10)], layer=3, sees=["outside"]),
    ],
    [Door(("hall", "caf\u00e9"), ((10, 4), (10, 6)))],
)


def row_of(count):
    return [Room(str(i), (10 * i, 0, 10 * i + 10, 10)) for i in range(count)]


def gap(i, low, high):
    return Door((str(i), str(i + 1)), ((10 * i + 10, low), (10 * i + 10, high)))


@pytest.mark.parametrize(
    ("position", "layer", "name"),
    [
        ((5, 5, 99), 0, "hall"),
        ((0, 10), 0, "hall"),
        ((10, 5), 3, "hall"),
        ((15, 5), 3, "caf\u00e9"),
        ((15, 5.001), 3, "outside"),
        ((12, 2), 0, "outside"),
        ((-1e-300, 5), 0, "outside"),
    ],
)
def test_a_point_is_in_the_first_room_of_its_layer_that_covers_it(position, layer, name):
    assert PLAN.room_at(position, layer) == name


def covers(corners, x, y):
    """By a ray upwards that leans too little to meet a corner."""
    crossings, lean = 0, Fraction(1, 1000)
    for (ax, ay), (bx, by) in itertools.pairwise([*corners, corners[0]]):
        in_line = (bx - ax) * (y - ay) == (by - ay) * (x - ax)
        if in_line and min(ax, bx) <= x <= max(ax, bx) and min(ay, by) <= y <= max(ay, by):
            return True
        a, b = ax - x - lean * (ay - y), bx - x - lean * (by - y)
        crossings += a * b < 0 and ay + (by - ay) * a / (a - b) > y
    return crossings % 2 == 1


@settings(max_examples=40)
@given(st.lists(st.lists(st.tuples(*[st.integers(0, 6)] * 2), max_size=4), min_size=1, max_size=3))
def test_polygons_match_exact_arithmetic(extras):
    outlines = [[(i, 0), (6, i + 1), (2, 6), *extra] for i, extra in enumerate(extras)]
    points = list(itertools.product(range(-1, 8), repeat=2))
    expected = [
        next((i + 1 for i, outline in enumerate(outlines) if covers(outline, *point)), 0)
        for point in points
    ]
    plan, found = areas.lay_out(outlines, [0] * len(outlines)), np.empty(len(points), np.int32)
    areas.locate(plan, np.array(points, float), np.zeros(len(points), np.int64), found)
    assert found.tolist() == expected


def test_hundreds_of_overlapping_rooms_match_a_plain_search():
    rng = np.random.default_rng(1)
    low = rng.integers(0, 300, (400, 2))
    sizes, layers = rng.integers(1, 30, (400, 2)), rng.integers(0, 2, 400)
    high = low + sizes[np.argsort(sizes.prod(axis=1))]  # small ones first, so none is shadowed
    rooms = Rooms(Room(str(i), (*low[i], *high[i]), layer=layers[i]) for i in range(400))
    points, on = rng.integers(-5, 335, (5000, 1, 2)), rng.integers(0, 2, (5000, 1))
    inside = ((low <= points) & (points <= high)).all(2) & (layers == on)
    expected = np.where(inside.any(1), inside.argmax(1) + 1, 0)
    assert rooms.locate(points[:, 0], on[:, 0]).tolist() == expected.tolist()


def test_sees_is_one_way_and_a_door_both_ways():
    assert PLAN.visible_from("caf\u00e9") == ["outside", "hall", "caf\u00e9"]
    assert PLAN.visible_from("hall") == ["hall", "caf\u00e9"]
    assert PLAN.visible_from("outside") == ["outside"]
    assert Rooms([*row_of(2), Room("outside", sees=["1"])]).visible_from("outside") == [
        "outside",
        "1",
    ]


@pytest.mark.parametrize("max_doors", [0, 1, 2, 2**31 - 1])
def test_sight_passes_at_most_max_doors(max_doors):
    rooms = Rooms(row_of(5), [Door((str(i), str(i + 1))) for i in range(4)], max_doors)
    assert rooms.visible_from("1") == [str(i) for i in range(5) if abs(i - 1) <= max_doors]


def test_two_doors_in_one_wall_give_no_sight_line():
    rooms = [*row_of(2), Room("corridor", (0, 10, 20, 12))]
    doors = [Door((str(i), "corridor"), ((10 * i + 4, 10), (10 * i + 6, 10))) for i in range(2)]
    assert Rooms(rooms, doors, 5).visible_from("0") == ["0", "corridor"]


def test_a_line_must_meet_the_doors_in_order():
    doors = [Door((str(i), str(i + 1)), ((x, 4), (x, 6))) for i, x in enumerate([10, 30, 20])]
    assert Rooms(row_of(4), doors, 3).visible_from("0") == ["0", "1", "2"]


@settings(max_examples=150)
@given(st.lists(st.tuples(st.integers(0, 6), st.integers(1, 4)), min_size=3, max_size=5))
def test_sight_along_a_row_of_rooms_matches_exact_slopes(gaps):
    doors = [gap(i, low, low + width) for i, (low, width) in enumerate(gaps)]
    rooms = Rooms(row_of(len(gaps) + 1), doors, 9)
    for first, last in itertools.combinations(range(len(gaps) + 1), 2):
        spans = list(itertools.combinations(range(first, last), 2))
        flattest = [Fraction(gaps[j][0] - sum(gaps[i]), j - i) for i, j in spans]
        steepest = [Fraction(sum(gaps[j]) - gaps[i][0], j - i) for i, j in spans]
        expected = not spans or max(flattest) < min(steepest)
        assert (str(last) in rooms.visible_from(str(first))) == expected
        assert (str(first) in rooms.visible_from(str(last))) == expected


def test_too_many_chains_are_refused(monkeypatch):
    monkeypatch.setattr(sight_lines, "MAX_CHAINS", 20)
    with pytest.raises(ValueError, match="max_doors 9"):
        Rooms(row_of(6), [gap(i, 4, 6) for i in range(5)], 9)


def test_rooms_survive_pickling():
    copy = pickle.loads(pickle.dumps(PLAN))
    assert (copy, hash(copy)) == (PLAN, hash(PLAN))
    assert list(map(copy.visible_from, copy.names)) == list(map(PLAN.visible_from, PLAN.names))
    assert copy.room_at((12, 2), 3) == "caf\u00e9"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, encoding, line_end):
    path = tmp_path / "rooms.toml"
    path.write_bytes(FILE.replace("\n", line_end).encode(encoding))
    assert load_rooms(str(path)) == PLAN


def test_keys_in_any_case_and_decomposed_accents_read_the_same():
    text = FILE.replace("max_doors", "Max-Doors").replace("[[room]]", "[[Room]]")
    assert Rooms.parse("\ufeff" + text.replace("\u00e9", "e\u0301", 1)) == PLAN


@pytest.mark.parametrize(
    ("good", "bad", "line", "named"),
    [
        ("max_doors = 2", "max_doors = -2", 1, "-2"),
        ("max_doors = 2", "depth = 2", 1, "'depth'"),
        ("[0, 0, 10, 10]", "[0, 0, 10]", 5, "[0, 0, 10]"),
        ("[0, 0, 10, 10]", "[20, 0, 10, 10]", 5, "[20, 0, 10, 10]"),
        ("[0, 0, 10, 10]", "[0, 0, nan, 10]", 5, "nan"),
        ("[0, 0, 10, 10]", '[0, 0, "10", 10]', 5, "'10'"),
        ("[0, 0, 10, 10]", "[0, 0, true, 10]", 5, "True"),
        ("rectangle = [0, 0, 10, 10]", "", 3, "'hall'"),
        ('name = "hall"', "", 3, "'name'"),
        ('name = "hall"', "name = 7", 4, "7"),
        ('name = "hall"', "name = hall", 4, "quotes"),
        ('name = "hall"', 'name = "outside"', 5, "'outside'"),
        ("[10, 10]\n", "[15, 0]\n", 9, "[15, 0]"),
        ("[10, 10]\n", "[10, 10], [20, 10]\n", 9, "[20.0, 0.0] to [10.0, 10.0]"),
        ("[0, 0, 10, 10]", "[0, 0, 20, 10]", 9, "'caf\u00e9' lies wholly inside 'hall'"),
        ("[[10, 4], [10, 6]]", "[[100, 4], [100, 6]]", 19, "[[100.0, 4.0], [100.0, 6.0]] lies far"),
        ("layer = 3", "layer = 1.5", 14, "1.5"),
        ("layer = 3", "floor = 3", 14, "'floor'"),
        ('["outside"]', '["hal"]', 15, "'hal', which is not a room; did you mean 'hall'?"),
        ('["outside"]', '"hall"', 15, "'hall'"),
        ("[[door]]", '[[room]]\nname = "hall"\nrectangle = [0, 0, 1, 1]\n[[door]]', 18, "twice"),
        ("[[door]]", "[door]", 17, "[[door]]"),
        ("[[door]]", "[[doors]]", 17, "'doors'"),
        ('["hall", ', '["cellar", ', 18, "'cellar'"),
        ('["hall", ', "[", 18, "two different rooms"),
        ("[10, 6]", "[10, 4]", 19, "[[10, 4], [10, 4]]"),
        ("[10, 6]]", "[10, 6]]\nmax_doors = 1", 20, "above the first table"),
    ],
)
def test_a_bad_file_is_refused_with_the_line_and_the_value(tmp_path, good, bad, line, named):
    path = tmp_path / "rooms.toml"
    path.write_text(FILE.replace(good, bad), "utf-8")
    with pytest.raises(ValueError, match=rf"rooms\.toml, line {line}: .*{re.escape(named)}"):
        load_rooms(path)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "cannot read"),
        (b"", "no room"),
        (FILE.encode("cp1252"), "line 8: .*UTF-8"),
        (b"#" * (MAX_BYTES + 1), "too large"),
        (b"room = " + b"[" * 5000, "nested"),
    ],
    ids=["missing", "empty", "undecodable", "huge", "deep"],
)
def test_an_unreadable_file_is_refused(tmp_path, content, cause):
    path = tmp_path / "rooms.toml"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(ValueError, match=cause):
        load_rooms(path)


@pytest.mark.parametrize(
    ("named", "call", "arguments"),
    [
        ("(0, 0, 0, 1)", Room, ("a", (0, 0, 0, 1))),
        ("inf", Room, ("a", (0, 0, inf, 1))),
        ("' '", Room, (" ", (0, 0, 1, 1))),
        ("'a' needs either", Room, ("a", (0, 0, 1, 1), [(0, 0), (1, 0), (0, 1)])),
        ("[(0, 0), (1, 1)]", Room, ("a", None, [(0, 0), (1, 1)])),
        ("-1", Room, ("a", (0, 0, 1, 1), None, -1)),
        ("('a', 'a')", Door, (("a", "a"),)),
        ("nan", Door, (("a", "b"), ((0, 0), (nan, 1)))),
        ("['hall']", Rooms, (["hall"],)),
        ("[('0', '1')]", Rooms, (row_of(2), [("0", "1")])),
        ("'2'", Rooms, (row_of(2), [Door(("0", "2"))])),
        ("1.5", Rooms, (row_of(2), [], 1.5)),
        ("4,097", Rooms, (row_of(1) * 4097,)),
        ("b'x'", Rooms.parse, (b"x",)),
        ("None", load_rooms, (None,)),
        ("nan", PLAN.room_at, ((nan, 0),)),
        ("(0,)", PLAN.room_at, ((0,),)),
        ("1.5", PLAN.room_at, ((0, 0), 1.5)),
    ],
)
def test_a_bad_value_from_code_is_named(named, call, arguments):
    with pytest.raises(ValueError, match=re.escape(named)):
        call(*arguments)
