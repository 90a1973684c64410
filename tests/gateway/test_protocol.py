import math
import re
from pathlib import Path

import msgpack
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gateway.client.core import ClientCore
from gateway.protocol import (
    Code,
    ProtocolError,
    decode_client_message,
    encode,
    limits,
    messages,
    pack_map,
    printable,
)
from gateway.protocol.errors import RESUMABLE
from gateway.transport.framing import length_prefixed
from shard.frames.survey import DOT
from shard.messages.players import Ending
from tests.gateway.frames import frame, move, state

PAGE = (Path(__file__).parents[2] / "docs/reference/protocol.md").read_text()
GOLDEN = {
    name: bytes.fromhex(digits)
    for name, digits in re.findall(r"^# (\w+):.*\n((?:[0-9a-f]{2}[ \n])+)", PAGE, re.MULTILINE)
}
SECRET = bytes(range(16))


def nested(depth):
    return {"a": nested(depth - 1)} if depth else 0


def test_client_and_protocol_page_do_not_drift_apart():
    core = ClientCore(name="ann", options={"at": [990, 500]})
    core.hello()
    assert core.take_outgoing() == [GOLDEN["hello"]]
    core.receive(GOLDEN["welcome"])
    assert core.receive(GOLDEN["snapshot"]).entered == [9]
    assert core.me.props == {"name": "ann", "gold": 1000}
    assert (core.view.shape, core.view.radius, core.camera) == ("circle", 50, None)
    core.move_to(1010, 500)
    core.call("give", {"to": 9, "amount": 5})
    assert core.take_outgoing() == [GOLDEN["move"], GOLDEN["call"]]
    assert core.receive(GOLDEN["frame"]).left == [9]
    assert (core.me.position, core.me.velocity) == ((990.25, 500), (5, 0))
    assert core.take_results() == [(2, None, None)]
    core.bye()
    assert core.take_outgoing() == [GOLDEN["ack"], GOLDEN["bye"]]
    core.hello()
    assert core.take_outgoing() == [GOLDEN["resume"]]


def client_with(**props):
    core = ClientCore(name="ann")
    core.hello()
    core.receive(GOLDEN["welcome"])
    core.receive(frame(100, snapshot=True, states=[state(7, 990, 500, **props)]))
    return core


def test_edits_and_protocol_page_do_not_drift_apart():
    core = client_with(bag=[0, 1, 2, {"note": "old", "count": 4}])
    changed = core.receive(GOLDEN["edits"]).changed
    assert changed == {7: {"bag": ["rope", 0, 1, 2, {"count": 5}]}} == {7: core.me.props}


@pytest.mark.parametrize(
    "edit",
    [[0, ["box", 0], 1], [0, ["bag", 1], 1], [1, ["bag", 0, "x"]], [2, ["bag"], 1, 1, []], [3, []]],
)
def test_an_edit_that_does_not_fit_is_a_protocol_error(edit):
    with pytest.raises(ProtocolError):
        client_with(bag=[{}]).receive(frame(101, changes=[[7, [edit]]]))


def test_server_messages_and_protocol_page_do_not_drift_apart():
    assert encode(messages.Welcome(7, SECRET, 20.0, 2000.0, 2000.0, 10.0)) == GOLDEN["welcome"]
    assert encode(messages.Goodbye("logged_out", "logged out")) == GOLDEN["goodbye"]
    assert GOLDEN["snapshot"] == frame(
        100,
        snapshot=True,
        states=[state(7, 990, 500, name="ann"), state(9, 1000, 500, name="bob")],
        changes=[[7, {"gold": 1000}]],
        view=[["circle", 50.0, 55.0, None]],
    )
    assert GOLDEN["frame"] == frame(
        101,
        applied=2,
        left=[9],
        moves=move(7, 990.25, 500, 5, 0),
        changes=[[7, {"gold": 995}]],
        results=[[2, None, None]],
    )


def test_rarer_messages_and_protocol_page_do_not_drift_apart():
    dots = np.array([(7, 990, 500, 5, 0, 0, 2)], "<u8,<f4,<f4,<f4,<f4,<u2,<u2").tobytes()
    assert len(dots) == DOT.itemsize
    size, traits = (2000.0, 2000.0), np.array([(0, 0, 2)], "<f4,<u4,<u4").tobytes()
    samples = {
        "camera": messages.CameraMessage(3, 1000.0, 500.0, 80.0, 45.0),
        "redirect": messages.Redirect("wss://b.example.com"),
        "chart": messages.Chart(
            "demo", 20.0, *size, [(0, 0.0, 0.0, *size)], [("main", *size, 0.0)]
        ),
        "survey": messages.Survey(0, 100, {"entities": 1}, ["Hero"], dots, traits=traits),
    }
    for name, message in samples.items():
        assert encode(message) == GOLDEN[name]


@pytest.mark.parametrize("more", [{"colour": [{"a": 1}]}, {"options": None}, {"inspect": None}])
def test_greeting_is_not_refused_for_an_unknown_key_or_a_nil(more):
    hello = decode_client_message(msgpack.packb([3, 1, {"name": "ann"} | more]))
    assert hello.greeting == messages.Greeting(name="ann")


def test_tcp_framing_and_protocol_page_do_not_drift_apart():
    assert length_prefixed(GOLDEN["hello"]) == GOLDEN["tcp_hello"]
    assert length_prefixed(encode(messages.Ping(1))) == GOLDEN["tcp_ping"]
    core = ClientCore(name="ann")
    core.receive(GOLDEN["tcp_ping"][4:])
    assert [length_prefixed(message) for message in core.take_outgoing()] == [GOLDEN["tcp_pong"]]


def test_no_code_is_missing_from_the_protocol_page():
    listed = dict(re.findall(r"^\| `(\w+)` \| (yes|no) \|", PAGE, re.MULTILINE))
    assert listed == {code.value: "yes" if code in RESUMABLE else "no" for code in Code}
    assert {ending.value for ending in Ending} <= set(listed)


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        ([4, 1, math.nan, 0], "finite"),
        ([4, 1, 0, -math.inf], "finite"),
        ([8, 1, 0, 0, math.nan, 1], "finite"),
        ([8, 1, 0, 0, 1, -1], "camera"),
        ([4, 1, "0", 0], "Expected `float`"),
        ([4, 1, True, 0], "Expected `float`"),
        ([4, 1.0, 0, 0], "Expected `int`"),
        ([4, -1, 0, 0], ">= 0"),
        ([4, 2**53, 0, 0], "<="),
        ([4, 1, 0], "length"),
        ([4, 1, 0, 0, 0], "length"),
        ([5, 1, "say", {"a": [{"b": math.inf}]}], "finite"),
        ([5, 1, "say", {"a": msgpack.ExtType(1, b"x")}], "not Ext"),
        ([5, 1, "say", {"a": msgpack.Timestamp(1)}], "not datetime"),
        ([5, 1, "say", {"a": {1: 2}}], "keys"),
        ([5, 1, "say", {b"a": 2}], "keys"),
        ([5, 1, "say", nested(limits.MAX_NESTING + 1)], "nested"),
        ([5, 1, "say", [1]], "must be a map"),
        ([5, 1, "", {}], "length"),
        ([5, 1, "a\nb", {}], "printable"),
        ([3, 1, {}], "exactly one"),
        ([3, 1, {"name": "a", "token": "b"}], "exactly one"),
        ([3, 1, {"name": "a", "options": {"at": [math.nan, 0]}}], "finite"),
        ([3, 1, {"name": "a", "options": []}], "must be a map"),
        ([3, 1, {"resume": [7, b"short"]}], "length"),
        ([0, 1], "Invalid value"),
        ([], "length"),
        ({"type": 7}, "array"),
    ],
)
def test_malformed_message_is_not_let_through(message, reason):
    with pytest.raises(ProtocolError, match=reason) as caught:
        decode_client_message(msgpack.packb(message))
    assert caught.value.code is Code.BAD_MESSAGE
    assert caught.value.reason.isprintable()


CALL = b"\x94\x05\x01\xa1c"


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"\xc1",
        b"\x91\x07\x00",
        CALL + b"\x81\xa1a" + b"\x91" * 8000 + b"\x00",
        CALL + b"\x81\xa1a\xdd\xff\xff\xff\xff",
        CALL + b"\xdf\xff\xff\xff\xff",
        CALL + b"\x81\xa1a\xa1\xff",
        CALL + b"\x81\x80\x00",
        CALL + b"\x81\xa1a\xc7\x0c\xff" + b"\x00" * 4 + b"\x7f" * 8,
    ],
    ids=lambda data: data[:12].hex(),
)
def test_broken_msgpack_is_a_protocol_error_not_a_crash(data):
    with pytest.raises(ProtocolError):
        decode_client_message(data)


@pytest.mark.parametrize("hello", [[3, 3, {"name": "ann"}], [3, 3, "another", "shape"], [3, 0]])
def test_other_version_is_told_so_whatever_its_hello_looks_like(hello):
    with pytest.raises(ProtocolError, match="version 1") as caught:
        decode_client_message(msgpack.packb(hello))
    assert caught.value.code is Code.BAD_VERSION


def test_limits_are_not_off_by_one():
    def call(size):
        return msgpack.packb([5, 1, "c", {"a": bytes(size - 11)}])

    assert len(call(8192)) == limits.MAX_MESSAGE_BYTES
    decode_client_message(call(8192))
    decode_client_message(msgpack.packb([5, 1, "c", nested(limits.MAX_NESTING)]))
    with pytest.raises(ProtocolError) as caught:
        decode_client_message(call(8193))
    assert caught.value.code is Code.TOO_BIG


def test_repeated_key_cannot_hide_a_value_from_the_check():
    hidden = b"\x82\xa1a" + msgpack.packb(math.nan) + b"\xa1a\x01"
    assert bytes(decode_client_message(CALL + hidden).arguments) == msgpack.packb({"a": 1})


def test_numpy_arguments_are_not_turned_away():
    packed = pack_map({"to": np.int64(3), "at": np.array([1.5, 2.0])}, "arguments")
    assert msgpack.unpackb(bytes(packed)) == {"to": 3, "at": [1.5, 2.0]}


def test_text_cannot_drive_a_terminal_or_run_on():
    assert printable("a\x1b[2J\n\u202eé") == "a\\x1b[2J\\n\\u202eé"
    assert len(printable("\0" * 5000)) <= 300


values = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**64 - 1) | st.floats() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=8,
)


@st.composite
def mutations(draw):
    data = bytearray(GOLDEN[draw(st.sampled_from(["hello", "resume", "move", "call", "ack"]))])
    for _ in range(draw(st.integers(1, 3))):
        at = draw(st.integers(0, len(data)))
        data[at : at + draw(st.integers(0, 2))] = draw(st.binary(max_size=3))
    return bytes(data)


@settings(max_examples=400)
@given(st.binary() | mutations() | values.map(lambda v: msgpack.packb([5, 1, "c", {"a": v}])))
def test_decoder_either_refuses_or_returns_what_it_would_accept_again(data):
    try:
        message = decode_client_message(data)
    except ProtocolError:
        return
    assert decode_client_message(encode(message)) == message
    if isinstance(message, messages.CallMessage):
        assert msgpack.unpackb(bytes(message.arguments)) == msgpack.unpackb(data)[3]
