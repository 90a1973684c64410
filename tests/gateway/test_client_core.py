import math
import subprocess
import sys

import msgpack
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway.client.backlog import Backlog
from gateway.client.core import ClientCore, Frame, ProtocolError
from gateway.protocol.limits import INPUT_WINDOW
from tests.gateway.frames import frame, move, state

WELCOME = msgpack.packb([1, 7, bytes(16), 20, 2000, 2000, 10])


def sent(core):
    return [msgpack.unpackb(data) for data in core.take_outgoing()]


def reconnect(core):
    core.hello()
    core.take_outgoing()
    core.receive(WELCOME)


@pytest.fixture
def core():
    core = ClientCore(name="ann")
    reconnect(core)
    states = [state(7, name="ann"), state(8, 10, 10, 2, -1, hp=3), state(9)]
    first = core.receive(frame(10, snapshot=True, states=states, changes=[[7, {"gold": 5}]]))
    assert first.entered == [8, 9]
    return core


def test_importing_the_client_loads_nothing_heavy():
    code = "import sys, worldshard.client; print({'ray', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_walker_does_not_stand_still_between_records(core):
    core.receive(frame(30))
    assert core.entities[8].position == (12, 9)
    core.receive(frame(31, moves=move(8, 999_999.5, 3, 0, 4)))
    core.receive(frame(36))
    assert (core.entities[8].position, core.entities[8].velocity) == ((999_999.5, 4), (0, 4))


def test_entity_that_left_does_not_walk_on(core):
    gone = core.entities[8]
    core.receive(frame(30))
    core.receive(frame(31, left=[8]))
    core.receive(frame(99))
    assert gone.position == (12, 9)


def test_snapshot_causes_no_false_enter_leave_or_change(core):
    kept = core.entities[8]
    states = [state(7, name="ann"), state(8, hp=2), state(11)]
    got = core.receive(frame(20, snapshot=True, states=states, changes=[[7, {"gold": 5}]]))
    assert got == Frame(20, [11], [9], True, {8: {"hp": 2}}, [], [])
    assert core.entities[8] is kept
    assert sorted(core.entities) == [8, 11]


def test_snapshot_drops_the_own_properties_that_it_does_not_restate(core):
    states, changes = [state(7, rank=1), state(8, name="bob")], [[7, {"gems": 2}], [8, {"gold": 1}]]
    core.receive(frame(20, snapshot=True, states=states, changes=changes))
    assert core.me.props == {"rank": 1, "gems": 2}


def test_restated_player_keeps_its_own_properties_and_does_not_enter(core):
    got = core.receive(frame(11, states=[state(7, 3, 4, name="ann"), state(8, hp=3)]))
    assert (got.entered, got.left, got.changed) == ([], [], {})
    assert (core.me.position, core.me.props) == ((3, 4), {"name": "ann", "gold": 5})


def test_respawn_in_one_tick_is_a_leave_and_a_full_enter(core):
    got = core.receive(frame(11, left=[8], states=[state(8, kind="Wolf")]))
    assert (got.left, got.entered) == ([8], [8])
    assert (core.entities[8].kind, core.entities[8].props) == ("Wolf", {})


@pytest.mark.parametrize(
    "data",
    [
        frame(11, moves=move(99, 0, 0)),
        frame(11, changes=[[99, {"hp": 1}]]),
        frame(11, left=[99]),
        frame(11, left=[8], moves=move(8, 0, 0)),
        frame(11, moves=b"short"),
        frame(10),
        WELCOME,
        b"junk",
    ],
)
def test_impossible_message_is_not_swallowed(core, data):
    with pytest.raises(ProtocolError):
        core.receive(data)


def test_connection_cannot_start_without_a_snapshot(core):
    reconnect(core)
    with pytest.raises(ProtocolError, match="snapshot"):
        core.receive(frame(11))


def test_newer_server_may_add_to_a_frame(core):
    longer = msgpack.packb([*msgpack.unpackb(frame(11, events=[[8, "said", {}]])), [], b"", "more"])
    assert core.receive(longer).events == [(8, "said", {})]


def test_resume_sends_again_exactly_what_was_not_seen_applied(core):
    for n in range(3):
        core.call("say", {"n": n})
    core.receive(frame(11, applied=1, results=[[1, None, "a"]]))
    core.hello()
    core.call("say", {"n": 3})
    assert sent(core) == [[3, 2, {"resume": [7, bytes(16)]}]]
    core.receive(WELCOME)
    assert [message[1] for message in sent(core)] == [2, 3, 4]


def test_repeated_result_is_given_once_and_acknowledged_on_each_connection(core):
    core.call("say", {})
    sent(core)
    results = [[1, "refused", "no"]]
    core.receive(frame(11, applied=1, results=results))
    core.receive(frame(12, applied=1, results=results))
    assert sent(core) == [[6, 1]]
    reconnect(core)
    core.receive(frame(20, applied=1, snapshot=True, states=[state(7)], results=results))
    assert sent(core) == [[6, 1]]
    assert core.take_results() == [(1, "refused", "no")]


def test_result_not_yet_seen_is_not_acknowledged(core):
    core.call("a", {})
    core.call("b", {})
    sent(core)
    core.receive(frame(11, applied=2, results=[[2, None, None]]))
    assert sent(core) == []


def test_applied_falling_back_does_not_reuse_a_number(core):
    core.move_to(1, 1)
    core.receive(frame(11, applied=1))
    core.receive(frame(40, applied=0, snapshot=True, states=[state(7)]))
    assert core.call("say", {}) == 2


def test_burst_of_calls_does_not_overrun_the_window(core):
    for _ in range(INPUT_WINDOW + 10):
        core.call("say", {})
    assert len(sent(core)) == INPUT_WINDOW
    core.receive(frame(11, applied=4))
    assert [message[1] for message in sent(core)] == [INPUT_WINDOW + n for n in (1, 2, 3, 4)]


def test_moves_while_disconnected_do_not_pile_up_or_rewrite_one_that_was_sent(core):
    core.move_to(1, 1)
    core.connection_lost()
    for x in range(1000):
        core.move_to(x, 0)
    reconnect(core)
    assert sent(core) == [[4, 1, 1, 1], [4, 2, 999, 0]]


def test_mistake_raises_at_the_caller_and_does_not_cost_the_session(core):
    with pytest.raises(ValueError, match="finite"):
        core.move_to(math.nan, 0)
    for arguments in ({"x": math.inf}, {"x": object()}, {"x": "y" * 9000}, {"x": 2**70}):
        with pytest.raises(ValueError, match=r"arguments|limit"):
            core.call("say", arguments)
    assert core.call("say", {}) == 1


@given(st.lists(st.tuples(st.sets(st.integers(0, 5)), st.booleans()), min_size=1))
def test_iterator_that_falls_behind_keeps_enters_and_leaves_balanced(steps):
    backlog, view, mirror, ticks = Backlog(limit=2), set(), set(), 0

    def take():
        nonlocal ticks
        if got := backlog.take():
            assert mirror >= set(got.left)
            mirror.difference_update(got.left)
            assert mirror.isdisjoint(got.entered)
            mirror.update(got.entered)
            ticks += 1 + got.skipped
            assert ticks == got.tick

    for tick, (new, reads) in enumerate(steps, 1):
        backlog.put(Frame(tick, list(new - view), list(view - new), False, {}, [], []))
        view = new
        if reads:
            take()
    for _ in range(3):
        take()
    assert (mirror, ticks) == (view, len(steps))


def drawing(**settings):
    """A client whose frames come on time, up to tick 20, while entity 8 walks east at 4."""
    core = ClientCore(name="ann", **settings)
    core.clock = lambda: core.tick / 20
    reconnect(core)
    core.receive(frame(0, snapshot=True, states=[state(7), state(8, 10, 10, 4, 0)]))
    for tick in range(1, 21):
        core.receive(frame(tick))
    return core


def test_picture_trails_the_frames_by_the_delay_that_is_given():
    assert drawing().render_tick() == pytest.approx(18.5)
    assert drawing(delay=0.5).render_tick() == pytest.approx(10)


def test_change_of_course_that_comes_late_is_caught_up_with():
    core = drawing()
    core.clock = lambda: 1.375
    drawn, walker = core.render_tick(), core.entities[8]
    before = walker.position_at(drawn)
    core.receive(frame(21, moves=move(8, 14, 10)))  # it had stopped
    assert before == pytest.approx((15.2, 10))
    assert walker.position_at(drawn) == pytest.approx(before)
    assert walker.position_at(drawn + 2.5) == pytest.approx((14.6, 10))
    assert walker.position_at(drawn + 5) == pytest.approx((14, 10))


@pytest.mark.parametrize(("distance", "is_blended"), [(None, False), (25, True), (15, False)])
def test_jump_is_blended_only_within_the_teleport_distance(distance, is_blended):
    core = drawing(teleport_distance=distance)
    core.receive(frame(21, moves=move(8, 34, 10)))
    assert (core.entities[8].position_at(20.5)[0] > 15) == is_blended


def test_entity_is_drawn_alike_however_seldom_it_is_asked():
    often, seldom = drawing(), drawing()
    seldom.entities[8].position_at(20)
    for tick in range(21, 70):
        for core in (often, seldom):
            core.receive(frame(tick, moves=move(8, 14 + tick % 2 / 8, 10, 2.5 * (-1) ** tick, 0)))
        often.entities[8].position_at(tick)
    for core in (often, seldom):
        assert core.entities[8].position_at(66.5) == pytest.approx((14.0625, 10))


def test_mistake_of_a_world_in_development_lasts_as_long_as_the_connection(core):
    core.receive(msgpack.packb([15, "game.py, line 3"]))
    assert core.mistake == "game.py, line 3"
    core.connection_lost()
    assert core.mistake is None
