"""Bad values are refused by name and change nothing; good ones never compile a kernel."""

import re
import subprocess
import sys
from math import inf, nan

import numpy as np
import pytest
from numba.extending import is_jitted

from cluster.config.schema import ViewTable
from shard.aoi.space import MAX_ENTRY_TICKS
from shard.aoi_options import INDEXES
from tests.shard.aoi.invariants import check_structures
from tests.shard.aoi.model import OwnViewSpace, pairs


@pytest.fixture(params=INDEXES)
def space(request):
    return OwnViewSpace(index=request.param)


SPOTS = [(50, 50), (60, 60)]

REFUSED = [
    ("nan", "add", 3, (nan, 0)),
    ("inf", "add", 3, (0, 0, inf)),
    ("-inf", "move", 1, (0, -inf)),
    ("1e+200", "move_many", [1, 2], [(50, 50), (1e200, 0)]),
    ("(1,)", "move", 1, (1,)),
    ("None", "move", 1, None),
    ("'5'", "move", 1, ("5", "5")),
    ("1j", "move", 1, (1j, 0)),
    ("(1, 2)", "move_many", [1, 2], [(50, 50)]),
    ("(2, 4)", "move_many", [1, 2], np.zeros((2, 4))),
    ("(6,)", "move_many", [1, 2], [(5, 5), (6,)]),
    ("-1", "add", -1, (0, 0)),
    ("1.0", "move", 1.0, (0, 0)),
    ("True", "remove", True),
    ("'1'", "visible", "1"),
    (str(2**63), "add", 2**63, (0, 0)),
    (str(2**63), "add_many", [3, 2**63], SPOTS),
    (str(2**63), "add_many", np.array([3, 2**63], np.uint64), SPOTS),
    ("-4", "add_many", [3, -4], SPOTS),
    ("-4", "remove_many", [1, -4]),
    ("True", "remove_many", [2, True]),
    ("False", "add_many", (3, np.False_), SPOTS),
    ("True", "visible_pairs", np.array([True])),
    ("4.5", "add_many", [3, 4.5], SPOTS),
    ("[[1, 2]]", "remove_many", [[1, 2]]),
    ("id 1 ", "add", 1, (0, 0)),
    ("id 2 ", "add_many", [3, 2], SPOTS),
    ("id 3 ", "add_many", [3, 3], SPOTS),
    ("id 1 ", "move_many", [1, 1], SPOTS),
    ("id 2 ", "remove_many", [2, 1, 2]),
    ("-1.0", "add", 3, (0, 0), -1),
    ("nan", "set_view", 1, nan),
    ("inf", "set_view", 1, 1, inf),
    ("leave_radius 1.0", "set_view", 1, 2, 1),
    ("leave_radius 4 ", "set_view", 1, None, 4),
    ("leave_radius 4.0", "add_many", [3, 4], SPOTS, [1, 5], 4),
    ("[1, 2, 3]", "add_many", [3, 4], SPOTS, [1, 2, 3]),
    ("'cone'", "add", 3, (0, 0), 1, 1, "cone"),
    ("''", "set_view", 1, 1, 1, ""),
    ("(half_width, half_depth), not 7", "add", 3, (0, 0), 7, None, "rectangle"),
    ("(radius, half_height), not (1, 2, 3)", "set_view", 1, (1, 2, 3), None, "cylinder"),
    ("leave_radius 1.0", "set_view", 1, (2, 2), (3, 1), "rectangle"),
    ("-2.0", "add_many", [3, 4], SPOTS, [(1, 1), (1, -2)], None, "cylinder"),
    ("(1, 2)", "set_view", 1, (1, 2)),
    ("takes no radius, not 5", "add", 3, (0, 0), 5, None, "all"),
    ("nan", "set_camera", 1, (0, 0), (1, nan)),
    ("-1", "reveal_to", -1, 1),
]

UNKNOWN = [
    ("move", 9, (0, 0)),
    ("move_many", [1, 9], SPOTS),
    ("set_view", 9, 1),
    ("remove", 9),
    ("remove_many", [1, 9]),
    ("assume_visible", 9, [1]),
    ("assume_visible", 2, [1, 9]),
    ("set_traits", 9),
    ("reveal_to", 9, 1),
    ("conceal_from", 1, 9),
    ("set_camera", 9, (0, 0), (1, 1)),
    ("position", 9),
    ("visible", 9),
    ("watchers", 9),
    ("visible_pairs", [1, 9]),
    ("watcher_pairs", [9]),
]


@pytest.fixture
def untouched(space):
    """A space that must come out of the test as it went in."""
    space.add(1, (0, 0), radius=10)
    space.add(2, (3, 0), radius=1, leave_radius=5)
    space.update()
    yield space
    assert [len(rows) for rows in space.update()] == [0, 0]
    assert (len(space), 3 in space) == (2, False)
    assert (space.position(1), space.position(2)) == ((0, 0, 0), (3, 0, 0))
    assert pairs(space.visible_pairs([1, 2])) == [(1, 2)]
    check_structures(space)


@pytest.mark.parametrize("case", REFUSED, ids=lambda case: f"{case[1]} {case[0]}")
def test_a_bad_value_is_named_and_changes_nothing(untouched, case):
    named, method, *arguments = case
    with pytest.raises(ValueError, match=re.escape(named)):
        getattr(untouched, method)(*arguments)


@pytest.mark.parametrize("case", UNKNOWN, ids=lambda case: case[0])
def test_an_unknown_id_is_named_and_changes_nothing(untouched, case):
    method, *arguments = case
    with pytest.raises(KeyError, match="9"):
        getattr(untouched, method)(*arguments)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("layer", -1),
        ("layer", 2**31),
        ("layer", 1.5),
        ("layer", True),
        ("seen", 2),
        ("seen", "no"),
        ("stealth", 2**32),
        ("detection", 2**70),
        ("team", -1),
        ("team", [1, 2, 3]),
    ],
)
def test_a_bad_trait_is_named_and_changes_nothing(untouched, name, value):
    traits = {"layer": 4, name: value}
    for method, *arguments in ("add", 3, (0, 0)), ("add_many", [3, 4], SPOTS), ("set_traits", 1):
        with pytest.raises(ValueError, match=f"{name} .* not {re.escape(repr(value))}"):
            getattr(untouched, method)(*arguments, **traits)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("max_radius", -1.0),
        ("max_radius", [1, 2]),
        ("max_pairs", 0),
        ("max_pairs", 1.5),
        ("move_threshold", nan),
        ("entry_ticks", 0),
        ("entry_ticks", True),
        ("entry_ticks", 256),
    ],
)
def test_a_bad_option_is_named(name, value):
    with pytest.raises(ValueError, match=f"{name} .* not {re.escape(repr(value))}"):
        OwnViewSpace(**{name: value})


def test_no_view_may_pass_max_radius():
    space = OwnViewSpace(max_radius=10)
    space.add_many([1, 2], [(0, 0), (10, 0)], 10)
    for view in (11,), (5, 11), ((1, 11), None, "cylinder"), (None, None, "all"):
        with pytest.raises(ValueError, match="max_radius 10"):
            space.set_view(1, *view)
        with pytest.raises(ValueError, match="max_radius 10"):
            space.add(3, (0, 0), *view)
    assert pairs(space.update().entered) == [(1, 2), (2, 1)]


def test_max_radius_says_why_it_refuses_the_shape_all():
    with pytest.raises(ValueError, match="whole map, which max_radius 10"):
        OwnViewSpace(max_radius=10).add(1, (0, 0), shape="all")
    with pytest.raises(ValueError, match='forbids the shape "all"'):
        ViewTable(shape="all", max_radius=10)


def test_a_space_and_a_world_file_have_one_limit_on_entry_ticks():
    OwnViewSpace(entry_ticks=ViewTable(entry_ticks=MAX_ENTRY_TICKS).entry_ticks)
    with pytest.raises(ValueError, match="entry_ticks"):
        ViewTable(entry_ticks=MAX_ENTRY_TICKS + 1)


def test_each_name_builds_its_own_index():
    built = {name: type(OwnViewSpace(name)._index).__name__ for name in INDEXES}
    assert built == {"cross_list": "CrossList", "grid": "GridIndex", "scan": "Scan"}


def test_a_move_threshold_above_a_radius_does_not_pass_in_silence(recwarn):
    space = OwnViewSpace(move_threshold=5)
    space.add(1, (0, 0))
    space.add(2, (0, 0), radius=5)
    assert not recwarn
    with pytest.warns(RuntimeWarning, match=r"move_threshold 5.0 is larger than radius 4.0"):
        space.add(3, (0, 0), radius=4, leave_radius=9)
    with pytest.warns(RuntimeWarning, match="radius 2.0"):
        space.set_view(1, (9, 2), shape="rectangle")
    with pytest.raises(ValueError, match=r"larger than view.radius \(50\)"):
        ViewTable(move_threshold=51)
    ViewTable(move_threshold=51, shape="all")


def test_a_camera_cannot_be_reached_by_its_id(space):
    space.add(0, (0, 0))
    space.set_camera(0, (0, 0), (1, 1))
    with pytest.raises(ValueError, match="-1"):
        space.remove_many([~0])
    assert (len(space), ~0 in space) == (1, False)


def test_what_cannot_be_an_id_is_not_in_a_space(untouched):
    assert not any(value in untouched for value in [-1, 2**64, "1", None, 1.5, True])
    assert np.uint8(1) in untouched


def test_an_unknown_index_is_refused_with_the_choices():
    with pytest.raises(ValueError, match=r"'octree'.*cross_list"):
        OwnViewSpace(index="octree")


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


LAYOUTS = [
    read_only,
    np.asfortranarray,
    lambda array: array.tolist(),
    lambda array: np.repeat(array, 2, axis=0)[::2],
    lambda array: array.astype(array.dtype.newbyteorder()),
    lambda array: array.astype(np.float32 if array.dtype.kind == "f" else np.uint16),
    lambda array: np.ndarray(array.shape, array.dtype, bytearray(1) + array.tobytes(), 1),
]


@pytest.mark.parametrize("dress", LAYOUTS)
def test_any_array_layout_works_with_the_kernels_that_warm_up_compiled(space, dress):
    ids, positions = np.arange(40), np.arange(80.0).reshape(40, 2)
    space.add_many(dress(ids), dress(positions), dress(np.full(40, 2.0)), shape="square")
    assert len(space.update().entered) == 78
    space.move_many(dress(ids), dress(positions + 0.5))
    space.assume_visible(0, dress(ids))
    space.remove_many(dress(ids[2:]))
    space.update()
    assert pairs(space.watcher_pairs(dress(ids[:2]))) == [(0, 1), (1, 0)]

    kernels = {
        f"{name}.{value.__name__}": len(value.signatures)
        for name, module in sys.modules.items()
        if name.startswith("shard.aoi.")
        for value in vars(module).values()
        if is_jitted(value) and value.targetoptions.get("nogil")
    }
    assert set(kernels.values()) == {1}, kernels


def test_warm_up_alone_loads_every_kernel_and_not_ray():
    script = """
import sys
from worldshard.aoi import warm_up
warm_up()
print("ray" in sys.modules, [
    value.__name__
    for name, module in sys.modules.items() if name.startswith("shard.aoi.")
    for value in vars(module).values()
    if getattr(value, "targetoptions", {}).get("nogil") and not value.signatures
])
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout == "False []\n", result.stderr
