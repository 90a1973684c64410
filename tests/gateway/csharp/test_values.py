"""The C# client's msgpack, names and movement rule, each against another's."""

import json
import struct

import msgpack
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shard.player_names import name_fault
from tests.gateway.csharp.dotnet import ROOT
from tests.gateway.csharp.driver import Thrown
from tests.gateway.javascript.test_msgpack import EDGES, LONG, VALUES

pytestmark = pytest.mark.long

VECTORS = json.loads((ROOT / "docs/reference/steering-vectors.json").read_text("utf-8"))


@given(value=VALUES | st.dictionaries(st.integers(-5, 2**64 - 1), VALUES))
def test_any_value_is_read_and_written_as_python_does(csharp, value):
    assert csharp.run("Repack", msgpack.packb(value)) == msgpack.packb(value)


def test_so_is_each_width_of_an_integer_and_of_a_length(csharp):
    for value in [*EDGES, *LONG]:
        assert csharp.run("Repack", msgpack.packb(value)) == msgpack.packb(value)


def test_forms_that_python_does_not_write_are_read(csharp):
    forms = {"ca3fc00000": 1.5, "d30000000000000005": 5, "db0000000161": "a", "d40100": None}
    for digits, value in forms.items():
        assert msgpack.unpackb(csharp.run("Repack", bytes.fromhex(digits))) == value


@pytest.mark.parametrize(
    "digits",
    ["", "c1", "92c0", "c0c0", "a1ff", "ddffffffff", "dfffffffff", "c6ffffffff", "91" * 100_000],
    ids=lambda digits: digits[:12],
)
def test_malformed_msgpack_is_refused(csharp, digits):
    with pytest.raises(Thrown, match=r"^FormatException"):
        csharp.run("Repack", bytes.fromhex(digits))


def test_names_are_judged_as_the_gateway_judges_them(csharp):
    points = map(chr, [*range(0x10001), 0xDFFFF, 0xE0000, 0xE0FFF, 0xE1000])
    names = [form.format(point) for point in points for form in ("{}a", "a{}a", "a{}")]
    names += ["", "a" * 64, "a" * 65, "\N{GRINNING FACE}" * 64, "\N{GRINNING FACE}" * 65]
    encoded = [name.encode("utf-16-le", "surrogatepass") for name in names]
    found = csharp.run("NameFaults", [struct.unpack(f"<{len(e) // 2}H", e) for e in encoded])
    faults = [name_fault(name, 64) for name in names]
    assert found == [fault and f"it {fault}" for fault in faults]


def as_sent(terrain):
    rows, cell, (x, y) = terrain["rows"], terrain["cell"], terrain["origin"]
    blocked = np.zeros((32, 32), bool)
    blocked[: len(rows), : len(rows[0])] = [[mark == "#" for mark in row] for row in rows]
    bounds = [x, y, x + cell * len(rows[0]), y + cell * len(rows)]
    return [cell, bounds, [0, 0, 1, 1], [[0, 0, np.packbits(blocked).tobytes()]]]


@pytest.mark.parametrize("vector", VECTORS, ids=lambda vector: vector["name"])
def test_steps_match_the_vectors(csharp, vector):
    positions = csharp.run("Walk", vector, vector["terrain"] and as_sent(vector["terrain"]))
    np.testing.assert_allclose(positions, vector["positions"], rtol=0, atol=1e-9)
