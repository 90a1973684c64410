"""No input of a session runs once it has ended, and its client is told which calls did not run."""

import pytest

from shard.machine import gateway_address, region_address
from shard.messages.storage import Committed
from tests.game.inn import FAR, HOME, HOOKS, RAN, Inn, Lodger, Porter
from tests.game.workshop import script
from worldshard.testing import CommandError, Disconnected, OutcomeUnknown


@pytest.fixture
def world(shards):
    return Inn(shards)


@pytest.fixture
def ann(world):
    client = world.join("ann")
    RAN.clear()
    return client


def queue_inputs(ann, calls=3):
    ann.move_to(50, 50)
    ann.move_camera(50, 50, 10, 10)
    return [ann.start("order", text="order") for _ in range(calls)]


def assert_refused(calls):
    for call in calls:
        with pytest.raises(CommandError, match="ended before this command ran") as refusal:
            call.result()
        assert refusal.value.code == "refused"


def kick(self):
    self.kick("out")


def kick_and_teleport(self):
    self.kick("out")
    self.teleport(*FAR)


@pytest.mark.parametrize("ending", [kick, kick_and_teleport, lambda self: self.destroy()])
def test_the_inputs_behind_a_command_that_ends_the_session_do_not_run(world, ann, ending):
    before = ann.start("order", text="before")
    last = ann.start("do", code=script(lambda self: ending(self) or 7))
    calls = queue_inputs(ann, 100)

    assert (before.result(), last.result()) == (None, 7)
    assert_refused(calls)
    world.run(0.5)
    assert [text for text in RAN if text != "logout"] == ["before"]


def test_no_input_runs_on_the_tick_of_an_operators_kick(world, ann):
    calls = queue_inputs(ann)
    world.kick_as_operator(ann.id)

    assert_refused(calls)
    assert (RAN, ann.ending.code) == (["logout"], "kicked")


CAUSES = {
    "letter": lambda self: self.send(self.id, Lodger.note, text="letter"),
    "timer": lambda self: self.after(0.2, self.note, text="timer"),
    "enter": lambda self: self.spawn(Porter(at=HOME)),
    "arrive": lambda self: self.move_to(HOME[0] + 3, HOME[1]),
    "lost": lambda self: self.follow(self.id + 1),
}


@pytest.mark.parametrize("how", [pytest.param(kick, marks=pytest.mark.long), kick_and_teleport])
@pytest.mark.parametrize("cause", CAUSES)
def test_no_command_runs_after_a_kick_by(world, ann, cause, how):
    HOOKS[cause] = how
    ann.start("do", code=script(lambda self: CAUSES[cause](self) and None))
    calls = []
    world.until(lambda: ann.ending or calls.append(ann.start("order", text="order")), seconds=2)

    assert RAN[RAN.index(cause) :] == [cause, "logout"]
    assert ann.ending.code == "kicked"
    ran = RAN.count("order")
    assert [call.result() for call in calls[:ran]] == [None] * ran
    assert_refused(calls[ran:])


@pytest.mark.parametrize("hook", ["spawn", "join"])
@pytest.mark.parametrize("at", [HOME, FAR, (100, 300)])
def test_a_kick_at_login_holds_wherever_the_player_goes(world, hook, at):
    HOOKS[hook] = kick_and_teleport
    with pytest.raises(Disconnected, match=r"out \(kicked\)"):
        world.join("ann", {"at": at})

    assert RAN == ["join", "logout"]


def test_a_kick_in_on_logout_does_not_end_the_next_session(world, ann):
    HOOKS["logout"] = kick
    ann._client.log_out()
    again = world.join("ann")
    world.run(0.5)

    assert again.ending is None


@pytest.mark.parametrize("cause", ["command", "lost"])
def test_a_kick_holds_through_a_crash_just_after_it_is_stored(world, ann, cause):
    HOOKS[cause], region = kick, world.region_of(ann.id)
    world.simulation.network.filters.append(
        lambda _, sent: not (cause in RAN and isinstance(sent.message, Committed))
    )
    if cause == "command":
        ann.start("order", text=cause)
    else:
        ann.start("do", code=script(CAUSES[cause]))
    world.until(lambda: cause in RAN)
    calls = queue_inputs(ann)
    world.simulation.network.filters.pop()
    world.simulation.start(region_address(region))
    world.until(lambda: ann.ending)

    assert [cause, "logout"] == RAN
    for call in calls:
        with pytest.raises((CommandError, OutcomeUnknown)):
            call.result()


def test_a_camera_that_has_not_settled_ends_with_its_session(world, ann):
    ann.move_camera(50, 50, 10, 10)
    world.step()
    again = world.join("ann")
    world.run(0.5)
    assert again.camera is None


def test_a_login_at_another_gateway_ends_the_inputs_of_the_session_that_it_replaces(world, ann):
    world.simulation.start(gateway_address(1))
    second, calls = world.simulation.connect("ann", gateway=1), []
    world.until(lambda: ann.ending or calls.append(ann.start("order", text="order")))
    world.until(lambda: second.frames)

    ran = RAN.index("join")
    assert (RAN[ran:], ann.ending.code) == (["join"], "replaced")
    assert calls[ran:]
    assert_refused(calls[ran:])


def test_inputs_left_at_a_logout_do_not_run_in_the_next_session(world, ann):
    queue_inputs(ann, 100)
    ann.log_out()
    world.join("ann")
    world.run(1)

    assert RAN[RAN.index("logout") :] == ["logout", "join"]
