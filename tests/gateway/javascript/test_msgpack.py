"""The JavaScript client's msgpack against Python's."""

from contextlib import closing

import msgpack
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.gateway.javascript.node import Node

EDGES = [
    sign * 2**bits + step
    for bits in (5, 7, 8, 15, 16, 31, 32, 53, 63, 64)
    for sign in (1, -1)
    for step in (-1, 0, 1)
    if -(2**63) <= sign * 2**bits + step < 2**64
]
KEYS = st.text() | st.sampled_from(["__proto__", "constructor", "toString", "\ufeff", "0"])
VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**64 - 1)
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.binary()
    | KEYS,
    lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner),
    max_leaves=12,
)
LONG = [
    value
    for n in (15, 16, 31, 32, 255, 256, 65_536)
    for value in ("x" * n, bytes(n), [0] * n, {f"k{i}": 0 for i in range(n)})
]


@pytest.fixture(scope="module")
def node():
    with closing(Node()) as node:
        yield node


def source(value):
    """The value in JavaScript, written without either side's msgpack."""
    match value:
        case None | bool():
            return {None: "null", True: "true", False: "false"}[value]
        case int() if abs(value) >= 2**53:
            return f"{value}n"
        case str():
            return '"' + "".join(f"\\u{{{ord(character):x}}}" for character in value) + '"'
        case bytes():
            return f"new Uint8Array({list(value)})"
        case list():
            return f"[{','.join(map(source, value))}]"
        case dict():
            return f"Object.fromEntries({source([list(item) for item in value.items()])})"
    return repr(value)


def check_both_ways(node, value):
    packed = node.run(
        f"const value = {source(value)};"
        "const { deepStrictEqual } = await import('node:assert');"
        "deepStrictEqual(msgpack.decode(Buffer.from(python, 'hex')), value);"
        "return Buffer.from(msgpack.encode(value)).toString('hex');",
        python=msgpack.packb(value).hex(),
    )
    assert msgpack.unpackb(bytes.fromhex(packed)) == value
    return bytes.fromhex(packed)


@settings(max_examples=150)
@given(VALUES)
@example({"__proto__": {"admin": True}, "\ufeffmarked": -0.0})
def test_each_side_reads_what_the_other_writes(node, value):
    check_both_ways(node, value)


@pytest.mark.parametrize("values", [EDGES, LONG], ids=["integers", "lengths"])
def test_every_width_is_written_in_its_shortest_form(node, values):
    assert check_both_ways(node, values) == msgpack.packb(values)


def test_forms_that_only_the_server_writes_are_read(node):
    forms = [
        msgpack.packb(1.5, use_single_float=True),
        msgpack.packb({7: "seven"}),
        msgpack.packb([*(msgpack.ExtType(1, bytes(n)) for n in (1, 3, 16, 300)), 5]),
    ]
    decode = "return forms.map((hex) => msgpack.decode(Buffer.from(hex, 'hex')))"
    decoded = node.run(decode, forms=[form.hex() for form in forms])
    assert decoded == [1.5, {"7": "seven"}, [None, None, None, None, 5]]


@pytest.mark.parametrize("data", ["", "c1", "9201", "ddffffffff", "c6ffffffff", "a1ff", "0101"])
def test_broken_bytes_throw(node, data):
    decode = "return failure((async () => msgpack.decode(Buffer.from(data, 'hex')))())"
    assert node.run(decode, data=data)[0] in ("RangeError", "TypeError")
