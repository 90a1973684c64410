"""Nothing of a player runs or is seen until `admit` has passed and `on_join` has run."""

import pytest

from cluster.store import limits
from shard.machine import gateway_address
from shard.messages.players import Verdict
from shard.players import logins
from tests.game.inn import ADMITTED, FAR, HOME, HOOKS, RAN, Inn, InnGame, Lodger, Porter
from tests.game.workshop import script
from worldshard import Player
from worldshard.testing import LoginRefused

ANN = Player.named("ann")
AT_LOGIN = ["join", "first letter", "second letter", "timer"]


@pytest.fixture
def world(shards):
    return Inn(shards)


def leave_with_things_waiting(world, place=HOME):
    """Ann logs out at `place`, in a group, and then gets mail and has a timer fall due."""
    ann = world.join("ann")

    def prepare(self):
        self.join_group("owls")
        self.after(0.5, self.note, text="timer")

    ann.call("do", code=script(prepare))
    HOOKS["logout"] = lambda self: self.teleport(*place)
    ann.log_out()
    world.send(ANN, Lodger.note, text="first letter")
    world.send(ANN, Lodger.note, text="second letter")
    world.run(0.5)
    RAN.clear()
    ADMITTED.clear()
    return ann.id


def names_of_events(client):
    return [event.name for event in client.events]


def assert_all_ran_after_on_join(world, ann):
    world.run(0.5)
    ran = [text for text in RAN if text != "enter"]
    assert ran[0] == "join"
    assert sorted(ran) == sorted(AT_LOGIN)
    assert ran.index("first letter") < ran.index("second letter")
    assert names_of_events(ann) == RAN


@pytest.mark.parametrize("place", [HOME, FAR])
def test_mail_and_timers_follow_on_join_wherever_the_player_left(world, place):
    leave_with_things_waiting(world, place)
    ann = world.join("ann")
    world.run(0.5)

    assert RAN == names_of_events(ann) == AT_LOGIN
    assert ann.me.position == place
    assert ADMITTED == ["ann"]


def crash_every_region(world):
    for region in world.regions:
        world.crash(region)


@pytest.mark.parametrize(
    "meanwhile",
    [
        lambda world: world.run(1),
        crash_every_region,
        pytest.param(lambda world: world.upgrade(InnGame), marks=pytest.mark.long),
        lambda world: world.scale(3),
    ],
    ids=["nothing", "crash", "restart", "reshard"],
)
def test_a_player_whose_attach_is_late_is_neither_run_nor_seen(world, meanwhile):
    entity = leave_with_things_waiting(world, (195, 195))
    porters = [world.spawn(Porter(at=at)) for at in ((190, 190), (210, 210))]
    friend = world.join("bob", {"at": FAR})
    friend.call("do", code=script(lambda self: self.join_group("owls")))
    client = world.start_login()
    meanwhile(world)

    assert RAN == []
    assert [world.get(Porter, porter).noticed for porter in porters] == [[], []]
    assert all(entity not in frame.entered for frame in friend.frames)
    assert [lodger.name for lodger in world.all(Lodger)] == ["bob"]

    assert_all_ran_after_on_join(world, world.finish_login(client))
    assert entity in friend.entities
    for porter in porters:
        assert sorted(world.get(Porter, porter).noticed) == ["query", "trap", "view"]
    assert ADMITTED == ["bob", "ann"]


def test_a_player_is_let_in_by_the_successor_of_a_region_that_retires():
    world = Inn(4)
    leave_with_things_waiting(world, FAR)
    world.join("ann").log_out()
    RAN.clear()
    client = world.start_login()
    world.scale(1)
    assert RAN == []

    assert world.finish_login(client).me.position == FAR
    assert RAN == ["join"]


def be_refused(world):
    with pytest.raises(LoginRefused, match="banned"):
        world.join("ann", {"banned": True})


def be_refused_late(world):
    with pytest.raises(LoginRefused, match="banned"):
        world.finish_login(world.start_login(banned=True))


def hang_up(world):
    world.start_login().socket.drop()


def lose_the_gateway(world):
    world.start_login()
    world.simulation.start(gateway_address(0))


@pytest.mark.parametrize("failure", [be_refused, be_refused_late, hang_up, lose_the_gateway])
def test_a_login_that_fails_leaves_the_player_as_it_was(world, failure, monkeypatch):
    monkeypatch.setattr(logins, "LOGIN_SECONDS", 1.0)
    entity = leave_with_things_waiting(world, FAR)
    porter = world.spawn(Porter(at=FAR))
    failure(world)
    world.have(
        porter, lambda self: self.ask(entity, Lodger.note, text="no").otherwise(self.answered)
    )
    world.run(1.2)
    world.loses_attaches = False

    [noticed] = world.get(Porter, porter).noticed
    assert "logged out" in noticed
    assert RAN == []
    assert_all_ran_after_on_join(world, world.join("ann"))


@pytest.mark.parametrize("is_new", [False, True])
def test_a_second_login_takes_the_place_of_one_that_is_waiting(world, is_new):
    if not is_new:
        leave_with_things_waiting(world)
    first, second = world.start_login(), world.start_login()
    ann = world.finish_login(second)
    world.run(0.5)

    assert first.core.ending.code == "replaced"
    assert sorted(RAN) == sorted(["join"] if is_new else AT_LOGIN)
    assert names_of_events(ann)[0] == "join"
    assert ADMITTED == ["ann"]


def test_admit_runs_once_for_a_login_whose_verdict_is_lost(world):
    world.join("ann")
    lost = []

    def lose_two_verdicts(sender, envelope):
        if isinstance(envelope.message, Verdict) and len(lost) < 2:
            lost.append(envelope)
            return False
        return True

    world.simulation.network.filters.append(lose_two_verdicts)
    world.join("ann")

    assert len(lost) == 2
    assert ADMITTED == ["ann", "ann"]


@pytest.mark.parametrize("at", [(100, 100), (100, 300), (300, 100), (300, 300)])
def test_a_new_players_timer_follows_on_join_in_whichever_region_it_is_put(world, at):
    def start_timer_and_leave(self):
        self.after(0, self.note, text="timer")
        self.teleport(400 - at[0], at[1])

    HOOKS["spawn"] = start_timer_and_leave
    ann = world.join("ann", {"at": at})
    world.run(0.5)

    assert RAN == names_of_events(ann) == ["join", "timer"]


def test_a_player_that_on_join_hides_and_teleports_is_seen_in_neither_place(world):
    leave_with_things_waiting(world)
    others = [world.join(name, {"at": at}) for name, at in (("bob", HOME), ("cy", FAR))]

    def vanish(self):
        self.stealth = 1
        self.teleport(*FAR)

    HOOKS["join"] = vanish
    ann = world.join("ann")

    assert ann.me.position == FAR
    assert_all_ran_after_on_join(world, ann)
    assert not any(ann.id in frame.entered for other in others for frame in other.frames)


def test_an_event_of_on_join_is_shown_where_its_teleport_lands(world):
    leave_with_things_waiting(world)
    others = [world.join(name, {"at": at}) for name, at in (("bob", HOME), ("cy", FAR))]
    HOOKS["join"] = lambda self: self.teleport(*FAR) or self.emit("appeared")
    ann = world.join("ann")
    world.run(0.5)

    assert [names_of_events(client).count("appeared") for client in (ann, *others)] == [1, 0, 1]


def test_a_login_goes_on_after_an_on_join_that_raises(shards):
    world = Inn(shards, raise_errors=False)
    leave_with_things_waiting(world, FAR)
    HOOKS["join"] = lambda self: 1 / 0
    ann = world.join("ann")
    world.run(0.5)

    assert [type(error) for error in world.errors] == [ZeroDivisionError]
    assert RAN == AT_LOGIN
    assert names_of_events(ann) == AT_LOGIN[1:]


def test_waiting_mail_keeps_its_order_and_holds_up_no_other_mail(monkeypatch):
    monkeypatch.setattr(limits, "MAIL_PER_COMMIT", 3)
    world = Inn(1)
    world.join("ann").log_out()
    letters = [f"letter {number}" for number in range(8)]
    for text in letters[:5]:
        world.send(ANN, Lodger.note, text=text)
    porter = world.spawn(Porter(at=FAR))
    RAN.clear()
    client = world.start_login()
    for text in letters[5:]:
        world.send(ANN, Lodger.note, text=text)
    world.have(porter, lambda self: self.noticed.append("letter"))
    assert world.get(Porter, porter).noticed == ["letter"]

    world.finish_login(client)
    world.run(0.5)
    assert ["join", *letters] == RAN
