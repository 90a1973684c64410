"""The C# client with a transport and a clock that the test works."""

import math
import random
import struct
from contextlib import closing

import msgpack
import numpy as np
import pytest

from tests.gateway.csharp.dotnet import ROOT
from tests.gateway.csharp.driver import Thrown
from tests.gateway.frames import frame, move, state
from tests.gateway.javascript.node import Node
from tests.gateway.test_protocol import GOLDEN, SECRET, nested

pytestmark = pytest.mark.long

WELCOME = GOLDEN["welcome"]
RESUME = [3, 2, {"resume": [7, SECRET]}]


class Script:
    def __init__(self, driver):
        self.run = driver.run

    def connect(self, *urls, **settings):
        self.run("Connect", urls or ["ws://a"], {"name": "ann", "scripted": True, **settings})

    def join(self, *urls):
        """Log in as the protocol's page does."""
        self.connect(*urls)
        self.feed(WELCOME, GOLDEN["snapshot"])
        self.sent()
        self.run("Log")

    def feed(self, *messages, link=0, poll=True):
        for message in messages:
            self.run("Feed", link, message if type(message) is bytes else msgpack.packb(message))
        if poll:
            self.run("Poll", 0)

    def wait(self, seconds):
        for _ in range(round(seconds * 10)):
            self.run("Poll", 100)

    def lose(self, link=0):
        self.run("Cut", link)
        self.wait(0.2)

    def sent(self, link=0):
        return [msgpack.unpackb(message) for message in self.run("Sent", link)]

    def log(self, sort):
        return [what for noted, what in self.run("Log") if noted == sort]

    def __getitem__(self, key):
        return self.run("State")[key]


@pytest.fixture
def ann(csharp):
    return Script(csharp)


def test_the_example_session_of_the_protocols_page(ann):
    ann.connect(options={"at": [990, 500]})
    ann.feed(WELCOME, GOLDEN["snapshot"])
    assert ann["view"] == ["circle", 50, 55]
    assert ann["entities"] == {
        7: ["Hero", [990, 500], {"name": "ann", "gold": 1000}],
        9: ["Hero", [1000, 500], {"name": "bob"}],
    }
    ann.run("Move", 1010, 500)
    ann.run("Call", "give", {"to": 9, "amount": 5})
    ann.feed(GOLDEN["frame"])
    assert ann["entities"] == {7: ["Hero", [990.25, 500], {"name": "ann", "gold": 995}]}
    assert ann.log("result") == [None]
    ann.run("Camera", 1000, 500, 80, 45)
    ann.feed(GOLDEN["redirect"])
    ann.run("Close")
    ann.feed(GOLDEN["goodbye"])
    names = "hello", "move", "call", "ack", "camera", "bye"
    assert ann.run("Sent", 0) == [GOLDEN[name] for name in names]
    assert ann.run("Sent", 1) == [GOLDEN["resume"], GOLDEN["bye"]]
    assert ann["ending"] == ["DisconnectedException", "logged_out"]
    assert ann.run("Links") == [["ws://a", False], ["wss://b.example.com", False]]


def test_the_example_edits(ann):
    ann.join()
    bag = [1, 2, 3, {"count": 1, "note": "x"}]
    ann.feed(frame(101, changes=[[7, {"bag": bag}]]), GOLDEN["edits"])
    after = {"bag": ["rope", 1, 2, 3, {"count": 5}]}
    assert [f["changed"] for f in ann.log("frame")] == [[[7, {"bag": bag}]], [[7, after]]]


def test_edits_of_a_large_map_keep_its_order(ann):
    ann.join()
    stock = dict.fromkeys(range(40), 0)
    edits = [[0, ["s", 30], 1], [1, ["s", 2]], [0, ["s", 2], 2], [0, ["s", 31], 3]]
    ann.feed(frame(101, changes=[[9, {"s": stock}], [9, edits]]))
    del stock[2]
    stock |= {30: 1, 2: 2, 31: 3}
    assert list(ann["entities"][9][2]["s"].items()) == list(stock.items())


def test_a_snapshot_is_told_as_differences_and_keeps_pending_entities(ann):
    ann.join()
    ann.feed(frame(101, states=[state(10), state(11, hp=1, old=1), state(12)]))
    restated = [state(7, name="ann"), state(11, hp=2)]  # without its gold
    snapshot = msgpack.unpackb(frame(102, snapshot=True, states=restated))
    ann.feed([*snapshot, [9, 12, 13]], frame(103, left=[12, 13], destroyed=[12, 13]))
    _, second, third = ann.log("frame")
    assert (second["left"], second["entered"], second["changed"]) == ([10], [], [[11, {"hp": 2}]])
    assert third["left"] == third["destroyed"] == [12]
    props = {entity: props for entity, (_, _, props) in ann["entities"].items()}
    assert props == {7: {"name": "ann"}, 9: {"name": "bob"}, 11: {"hp": 2}}


def test_maps_terrain_and_channels(ann):
    def view(window, blocks):
        terrain = [2, [0, 0, 128, 64], window, blocks]
        return [["circle", 5, 6, None, ["cave", "c1", 128, 64], terrain]]

    def free():
        return [ann.run("IsFree", x, 1) for x in (1, 3, 65, 200)]

    ann.join()
    first = view([0, 0, 1, 1], [[0, 0, b"\x80" + bytes(127)]])
    ann.feed(frame(101, view=first, events=[[0, "say", {"text": "hi"}, "guild"], [9, "wave", {}]]))
    assert ann.log("event") == [[0, "say", {"text": "hi"}, "guild"], [9, "wave", {}, None]]
    assert (ann["map"], free()) == (["cave", "c1", [128, 64]], [False, True, None, False])
    ann.feed(frame(102, view=view([0, 0, 2, 1], [[1, 0, bytes(128)]])))
    assert free() == [False, True, True, False]
    ann.feed(frame(103, view=view([1, 0, 2, 1], [])))
    assert free() == [None, None, True, False]
    ann.feed(frame(104, view=[[None, None, None, None, None, []]]))
    assert (ann["map"], ann["view"], free()) == (["main", None, [2000, 2000]], None, [None] * 4)


BROKEN = {
    "nothing": b"",
    "no array": b"\x01",
    "no tag": [],
    "a short frame": [0, 101],
    "bytes after it": frame(101) + b"\x00",
    "an old tick": frame(100),
    "a second welcome": WELCOME,
    "half a move": frame(101, moves=bytes(29)),
    "a stranger's move": frame(101, moves=move(8, 1, 1)),
    "a stranger leaves": frame(101, left=[8]),
    "a short motion": frame(101, states=[[8, bytes(20), "Hero", {}]]),
    "an edit of nothing": frame(101, changes=[[7, [[0, ["bag", 0], 1]]]]),
    "a long splice": frame(101, changes=[[7, {"b": [1]}], [7, [[2, ["b"], 1, 1, []]]]]),
    "short steering": [*msgpack.unpackb(frame(101)), [], bytes(28)],
    "a goodbye without a code": [2],
}


@pytest.mark.parametrize("message", BROKEN.values(), ids=BROKEN)
def test_a_malformed_message_ends_the_session(ann, message):
    ann.join()
    ann.run("Call", "give", {})
    ann.feed(message)
    assert ann["ending"] == ["DisconnectedException", "bad_message"]
    assert ann.run("Log") == [["result", "OutcomeUnknownException"], ["state", "Closed"]]


def test_no_damage_to_a_message_makes_poll_throw(ann):
    rng, endings = random.Random(1), set()
    messages = [WELCOME, GOLDEN["snapshot"], GOLDEN["frame"], GOLDEN["redirect"], GOLDEN["edits"]]
    for _ in range(1500):
        damaged = [bytearray(message) for message in messages[: rng.randint(2, 5)]]
        victim = rng.choice(damaged)
        victim[rng.randrange(len(victim))] = rng.randrange(256)
        ann.connect()
        ann.feed(*map(bytes, damaged))
        endings.add(ann["ending"] and ann["ending"][1])
    assert endings >= {None, "bad_message"}


def test_what_a_later_server_may_add_is_ignored(ann):
    ann.join()
    ann.feed([99, {"a": 1}], [*msgpack.unpackb(frame(101)), [], b"", "more", [1]], [9, 5])
    assert (len(ann.log("frame")), ann.sent(), ann["state"]) == (1, [[10, 5]], "Connected")


@pytest.mark.parametrize(
    "refused",
    [
        ("Call", "", {}),
        ("Call", "a", [1]),
        ("Call", "a", {"x": math.nan}),
        ("Call", "a", {"x": {1: 2}}),
        ("Call", "a", {"x": bytes(8192)}),
        ("Call", "a", nested(9)),
        ("Move", math.inf, 0),
        ("Camera", 0, 0, -1, 1),
        ("Steer", 1, 0, math.nan),
    ],
    ids=lambda refused: str(refused)[:30],
)
def test_an_input_past_a_limit_is_not_sent_and_takes_no_number(ann, refused):
    ann.join()
    with pytest.raises(Thrown, match=r"^ArgumentException"):
        ann.run(*refused)
    ann.run("Call", "a", nested(8))
    assert ann.sent() == [[5, 1, "a", nested(8), 100]]


@pytest.mark.parametrize("url", ["a:1", "http://a", "tcp://a", "ws://a#b", "ws://"])
def test_a_bad_url_is_refused(ann, url):
    with pytest.raises(Thrown, match="is not a gateway's URL"):
        ann.connect(url)


def test_inputs_keep_to_the_window_and_are_sent_again_after_a_resume(ann):
    ann.join("ws://a", "ws://b")
    for _ in range(130):
        ann.run("Call", "a", {})
    ann.run("Move", 1, 1)
    ann.run("Move", 2, 2)
    assert [message[1] for message in ann.sent()] == list(range(1, 129))
    results = [[1, None, "one"], [3, "refused", "no"], [4, "unknown", "lost"]]
    ann.feed(frame(101, applied=4, results=results))
    assert (ann.sent()[2:], ann["unapplied"]) == ([[4, 131, 2, 2], [6, 1]], 127)
    assert ann.log("result") == ["one", "CommandException", "OutcomeUnknownException"]

    ann.lose()
    again = frame(50, snapshot=True, states=[state(7)], results=[*results, [2, None, "two"]])
    ann.feed(WELCOME, again, link=1)
    hello, *inputs, old_ack, new_ack = ann.sent(1)
    assert (hello, old_ack, new_ack) == (RESUME, [6, 1], [6, 4])
    assert [message[1] for message in inputs] == list(range(5, 132))
    assert (ann.log("result"), ann["url"], ann["resumes"]) == (["two"], "ws://b", 1)


def test_only_a_call_that_was_sent_has_an_unknown_outcome(ann):
    ann.join()
    ann.run("Call", "sent", {})
    ann.lose()
    ann.run("Call", "kept", {})
    ann.feed([2, "expired", "over\n"], link=1)
    assert ann.log("result") == ["OutcomeUnknownException", "ExpiredException"]
    assert ann["reason"] == r"over\u000a"
    with pytest.raises(Thrown, match=r"^ExpiredException"):
        ann.run("Move", 1, 1)


def test_a_login_tries_each_gateway_once(ann):
    ann.connect("ws://a", "tcp://b:1")
    ann.lose()
    ann.feed([2, "too_many", "full"], link=1)
    assert ann["ending"] == ["LoginRefusedException", "too_many"]


def test_time_in_the_queue_or_in_a_debugger_does_not_count(ann):
    ann.connect()
    for place in range(20, 0, -1):
        ann.feed([14, place])
        ann.wait(2)
    assert ann.log("queued") == list(range(20, 0, -1))
    ann.feed([15, "a typo"])
    ann.wait(70)
    assert (ann["state"], ann["mistake"], len(ann.run("Links"))) == ("Connecting", "a typo", 1)


def test_a_silent_gateway_is_left_and_the_resume_gives_up_in_time(ann):
    ann.join()
    ann.wait(5.9)
    assert (ann["state"], ann.sent()) == ("Connected", [[9, 1], [9, 2]])
    ann.wait(40)
    assert ann["state"] == "Resuming"
    ann.wait(0.2)
    assert ann["ending"] == ["GatewayUnreachableException", "unreachable"]


def test_time_without_a_poll_is_no_silence_and_uses_up_no_timeout(ann):
    ann.join()
    ann.run("Poll", 600_000)
    assert ann["state"] == "Connected"
    ann.lose()
    ann.run("Poll", 600_000)
    ann.feed(WELCOME, GOLDEN["snapshot"], link=1)
    assert ann.log("state") == ["Resuming", "Connected"]


@pytest.mark.parametrize("old_one_ends", [True, False])
def test_a_redirect_misses_no_frame(ann, old_one_ends):
    ann.join("tcp://a:1")
    ann.feed([13, "wss://[::1]"], [13, "ws://ignored"])
    ann.feed(WELCOME, frame(102, snapshot=True, states=[state(7)]), frame(103), link=1)
    ann.run("Call", "a", {})
    ann.feed(frame(101), *[[2, "superseded", ""]] * old_one_ends)
    ann.wait(2.1)
    assert [what["tick"] for _, what in ann.run("Log")] == [101, 102, 103]
    assert ann.run("Links") == [["tcp://a:1", False], ["tls://[::1]:443", True]]
    assert (ann.sent(1)[:2], ann["resumes"]) == ([RESUME, [5, 1, "a", {}, 100]], 0)


def test_a_redirect_that_is_unsafe_or_fails_leaves_the_session_where_it_is(ann):
    ann.join("wss://a")
    ann.feed([13, "ws://b"], [13, "nonsense"], [13, None], [13, "wss://c"])
    ann.feed([2, "too_many", "full"], link=1)
    assert (ann.run("Links"), ann.run("Log")) == ([["wss://a", True], ["wss://c", False]], [])


def test_describe_is_asked_again_after_a_resume(ann):
    ann.connect()
    ann.run("Describe")
    ann.feed(WELCOME, [17, "old"], GOLDEN["snapshot"])
    ann.run("Describe")
    ann.lose()
    ann.feed(WELCOME, [17, "new"], GOLDEN["snapshot"], [19, {"kinds": []}], link=1)
    assert ann.sent(0)[1:] == ann.sent(1)[1:] == [[18]]
    told = [entry for entry in ann.run("Log") if entry[0] in ("fingerprint", "result")]
    assert told == [["fingerprint", "new"], *[["result", {"kinds": []}]] * 2]


@pytest.mark.parametrize(("how", "error"), [("throw", "Format"), ("poll", "InvalidOperation")])
def test_a_callback_that_throws_harms_nothing(ann, how, error):
    ann.join()
    ann.run("Misbehave", how)
    ann.run("Call", "a", {})
    with pytest.raises(Thrown, match=f"^{error}Exception"):
        ann.feed(frame(101, applied=1, results=[[1, None, 5]], events=[[7, "e", {}]]))
    with pytest.raises(Thrown, match=r"^AggregateException"):
        ann.feed(frame(102), frame(103))
    sorts = [sort for sort, _ in ann.run("Log")]
    assert sorts == ["frame", "next listener", "event", "result", *["frame", "next listener"] * 2]
    assert ann["state"] == "Connected"


def test_dispose_in_a_callback_says_bye_settles_calls_and_stops_events(ann):
    ann.join()
    ann.run("Misbehave", "dispose")
    ann.run("Call", "a", {})
    ann.feed(frame(101), frame(102))
    assert [sort for sort, _ in ann.run("Log")] == ["frame", "result"]
    assert (ann.sent()[-1], ann.run("Links")) == ([7], [["ws://a", False]])


DRAW_IN_JAVASCRIPT = """
const load = (name) => import(`${source}/${name}.js`);
const [{ ViewState }, { RenderClock }, { Prediction }, { afterStep }] = await Promise.all(
  ["view", "render-clock", "prediction", "movement-rule"].map(load));
let now = 0;
performance.now = () => now;
const view = Object.assign(new ViewState(new RenderClock()), { ownId: 7 });
view.clock.reset(20);
const steering = new Prediction((at, way, speed) => afterStep(at, way, speed, 20, [2000, 2000]));
steering.tickMs = 50;
return pictures.map(([later, frames, way]) => {
  now += later;
  for (const message of frames.map((digits) => msgpack.decode(Buffer.from(digits, "hex")))) {
    view.apply(message);
    if (message[13].length) steering.takeProgress(message[13], now, false);
  }
  steering.advance(now);
  steering.steer(...way, now);
  steering.advance(now);
  const [tick, other] = [view.clock.read(now), view.entities.get(9)];
  return [tick, ...other.positionAt(tick), other.facingAt(tick), ...steering.position(now),
          steering.facing ?? view.me.facing, steering.correction];
});
"""


def test_it_draws_what_the_javascript_client_draws_on_a_jittery_link(ann):
    rng, pictures, tick, way = random.Random(2), [], 0, [0, 0, None]
    at, velocity = np.array([500.0, 500.0]), np.zeros(2)
    for picture in range(1200):
        frames = []
        while tick * 50 <= picture * 16 and (tick == 0 or picture % 90 < 70):
            at += velocity / 20 * rng.choice([1, 1, 1, 3]) + 30 * (rng.random() < 0.02)
            moves = b""
            if rng.random() < 0.4:
                velocity = np.array([rng.randint(-5, 5), rng.randint(-5, 5)])
                moves = move(9, *at, *velocity)[:-2] + rng.randbytes(2)
            first = [state(7), state(9, *at)] if tick == 0 or (moves and tick % 5 == 0) else []
            sent = frame(tick, snapshot=tick == 0, states=first, moves=moves if tick else b"")
            progress = struct.pack("<IdddB", tick * 3 // 4, 100 + rng.random(), 100, 5, 1)
            frames.append(msgpack.packb([*msgpack.unpackb(sent), [], progress * (tick % 3 == 0)]))
            tick += 1
        if rng.random() < 0.05:
            way = [rng.randint(-1, 1), rng.randint(-1, 1), rng.choice([None, rng.uniform(-9, 9)])]
        pictures.append([rng.uniform(10, 22), [data.hex() for data in frames], way])

    ann.connect()
    ann.feed(WELCOME)
    drawn = []
    for later, frames, way in pictures:
        ann.feed(*map(bytes.fromhex, frames), poll=False)
        ann.run("Poll", later)
        ann.run("Steer", *way)
        drawn.append(ann.run("Picture", 9))
    with closing(Node()) as node:
        source = (ROOT / "gateway/javascript/src").as_uri()
        expected = node.run(DRAW_IN_JAVASCRIPT, source=source, pictures=pictures)
    np.testing.assert_allclose(drawn, expected, rtol=0, atol=1e-5)
    assert np.ptp(drawn, axis=0).min() > 1
