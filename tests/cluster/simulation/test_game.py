"""Game code in a running world: transactions, mail, timers, logins, and the demo."""

from random import Random

import numpy as np
import pytest

from cluster.simulation import Simulation
from cluster.store import limits
from shard.builtin_games import demo
from shard.game.rules import Rules
from shard.machine import region_address
from shard.settings import WorldSettings
from tests.cluster.simulation import playground
from tests.cluster.simulation.worlds import World, entity_states


@pytest.mark.parametrize(("refuse", "code", "errors"), [(False, "failed", 1), (True, "refused", 0)])
def test_a_handler_that_raises_has_no_effect_and_the_next_one_runs(refuse, code, errors, caplog):
    world = World(4)
    ann, bob = world.join("ann", 195, 100), world.join("bob", 205, 100)
    failing = ann.call("blunder", to=bob.me.id, refuse=refuse)
    assert world.do(ann, "note", number=5) == 1
    world.step(5)

    assert ann.results[failing].error == code
    assert (ann.me.position, ann.me.props["mood"], ann.me.props["log"]) == ((195, 100), 0, [5])
    assert ann.me.props["heard"] == bob.me.props["heard"] == []
    assert not any(frame.events for frame in bob.frames[1:])
    assert world.total("entities") == 2
    assert world.total("handler_errors") == errors
    assert caplog.text.count(f"Tester {ann.me.id} raised") == errors


@pytest.mark.parametrize(
    ("command", "arguments", "code", "says"),
    [
        ("on_join", {}, "unknown_command", "'on_join'"),
        ("hear", {"number": 1}, "unknown_command", "'hear'"),
        ("note", {}, "bad_arguments", "'number': field required"),
        ("note", {"number": "1"}, "bad_arguments", "'number'"),
        ("note", {"number": True}, "bad_arguments", "'number'"),
        ("note", {"number": 1, "extra": 2}, "bad_arguments", "'extra'"),
    ],
)
def test_a_wrong_call_is_answered_with_its_fault(command, arguments, code, says):
    world = World(1)
    ann = world.join("ann", 5, 5)
    result = world.answer(ann, command, **arguments)

    assert result.error == code
    assert says in result.value
    assert ann.me.props["log"] == ann.me.props["heard"] == []


def test_mail_keeps_its_order_while_sender_and_receiver_jump_between_regions():
    world = World(9)
    ann, bob = world.join("ann", 10, 10), world.join("bob", 390, 390)
    for number in range(60):
        ann.call("tell", to=bob.me.id, number=number)
        ann.call("jump", x=number * 97 % 400, y=number * 61 % 400)
        bob.call("jump", x=number * 53 % 400, y=number * 89 % 400)
    world.step_until(lambda: len(bob.me.props["heard"]) >= 60)
    world.step(5)

    assert bob.me.props["heard"] == list(range(60))
    assert world.store.connection.db.execute("SELECT count(*) FROM mail").fetchone() == (0,)


def test_mail_that_nobody_can_take_comes_back_once():
    world = World(4)
    ann = world.join("ann", 10, 10)
    chest = world.do(ann, "bury", x=390, y=390)
    ann.call("tell", to=chest, number=1)
    ann.call("tell", to=987654321, number=2)
    world.step(5)
    ann.call("banish", target=chest)
    ann.call("tell", to=chest, number=3)
    world.step(10)

    assert sorted(ann.me.props["came_back"]) == [1, 2, 3]


def test_mail_for_a_logged_out_player_waits_in_a_bounded_inbox(monkeypatch):
    monkeypatch.setattr(limits, "OFFLINE_INBOX", 3)
    world = World(4)
    ann, bob = world.join("ann", 10, 10), world.join("bob", 390, 390)
    bob.log_out()
    world.step_until(lambda: not world.owners(bob.me.id))
    for number in range(5):
        ann.call("tell", to=bob.me.id, number=number)
    world.step(5)
    bob = world.join("bob", 0, 0)
    world.step(3)

    assert bob.me.props["heard"] == [0, 1, 2]
    assert ann.me.props["came_back"] == [3, 4]


def test_a_timer_fires_once_on_its_tick_wherever_its_entity_has_gone():
    world = World(4)
    ann = world.join("ann", 10, 10)
    world.do(ann, "remind", seconds=1.0, number=42)
    set_on = world.tick
    world.do(ann, "jump", x=390, y=390)
    world.do(ann, "jump", x=10, y=10)
    world.do(ann, "jump", x=190, y=300)
    ann.move_to(230, 300)
    world.step_until(lambda: ann.me.props["heard"])
    assert world.tick == set_on + 20

    world.step(30)
    assert ann.me.props["heard"] == [42]


@pytest.mark.parametrize(
    ("name", "options", "reason"),
    [("banned", {"at": [1, 1]}, "you are banned"), ("ann", {}, "could not create the player")],
)
def test_a_refused_login_is_told_why_and_leaves_nothing_stored(name, options, reason):
    world = World(4)
    client = world.connect(name, options)
    world.step_until(lambda: not client.connected)

    assert client.core.ending.code == "refused"
    assert reason in client.core.ending.reason
    counts = "SELECT (SELECT count(*) FROM entities), (SELECT count(*) FROM accounts)"
    assert world.store.connection.db.execute(counts).fetchone() == (0, 0)


def test_a_login_that_races_a_logout_gets_the_player():
    for delay in range(4):
        world = World(4, checked=False)
        older = world.join("ann", 199, 199)
        world.do(older, "note", number=delay)
        older.log_out()
        world.step(delay)
        newer = world.join("ann", 0, 0)

        assert newer.me.props["log"] == [delay]
        assert len(world.owners(newer.me.id)) == 1


def demo_world(npcs):
    settings = WorldSettings(game={"npcs": npcs})
    return Simulation(settings, Rules.from_module(demo), shards=4)


def test_demo_players_walk_talk_and_pay_across_a_border():
    world = demo_world(npcs=0)
    ann, bob = world.connect("ann", {"at": [990, 500]}), world.connect("bob", {"at": [1020, 500]})
    world.step_until(lambda: ann.frames and bob.frames)
    ann.move_to(1010, 500)
    ann.call("say", text="<b>hi</b>")
    paid = ann.call("give", to=bob.me.id, amount=5)
    lost = ann.call("give", to=123456789, amount=7)
    refused = [ann.call("give", to=bob.me.id, amount=amount) for amount in (0, -5, 2000)]
    refused.append(ann.call("teleport", x=-1, y=0))
    world.step(20)

    assert ann.me.position == (995, 500)
    assert ann.results[paid].value == 995
    assert ann.results[lost].value == "no player has the id 123456789"
    assert {ann.results[number].error for number in [lost, *refused]} == {"refused"}
    assert (ann.me.props, bob.me.props["gold"]) == ({"name": "ann", "gold": 995}, 1005)
    assert bob.entities[ann.me.id].props == {"name": "ann"}
    events = [event for frame in bob.frames for event in frame.events]
    assert events == [
        (ann.me.id, "say", {"text": "<b>hi</b>"}),
        (bob.me.id, "paid", {"payer": "ann", "amount": 5}),
    ]


def test_demo_pays_a_player_whose_region_is_down_without_waiting_for_it():
    world = demo_world(npcs=0)
    ann, bob = world.connect("ann", {"at": [10, 10]}), world.connect("bob", {"at": [1990, 1990]})
    world.step(20)
    world.kill(region_address(3))
    paid = ann.call("give", to=bob.me.id, amount=5)
    world.step(10)
    assert (ann.results[paid].value, bob.me.props["gold"]) == (995, 1000)
    world.start(region_address(3))
    world.step_until(lambda: bob.me.props["gold"] == 1005)


def test_demo_pays_a_logged_out_player_and_never_more_than_the_payer_has():
    world = demo_world(npcs=0)
    ann, bob = world.connect("ann", {"at": [10, 10]}), world.connect("bob", {"at": [1990, 1990]})
    world.step_until(lambda: ann.frames and bob.frames)
    away = bob.me.id
    bob.log_out()
    world.step(40)
    calls = [ann.call("give", to=away, amount=600) for _ in range(2)]
    world.step_until(lambda: all(call in ann.results for call in calls))
    assert [ann.results[call].value for call in calls] == [400, "you have only 400 gold"]

    bob = world.connect("bob", {})
    world.step_until(lambda: bob.frames and bob.me.props["gold"] == 1600)
    events = [event for frame in bob.frames for event in frame.events]
    assert events == [(away, "paid", {"payer": "ann", "amount": 600})]


@pytest.mark.parametrize("at", ["here", [1], [1, 2, 3], [-1, 5], [5, 2001], ["1", "2"]])
def test_demo_refuses_a_bad_starting_place(at):
    world = demo_world(npcs=0)
    client = world.connect("ann", {"at": at})
    world.step_until(lambda: not client.connected)

    assert "`at` must be [x, y]" in client.core.ending.reason


def test_demo_npcs_keep_wandering():
    world = demo_world(npcs=100)

    def positions():
        return {s.id: s.position for region in world.shards for s in entity_states(world, region)}

    world.step(400)
    before = positions()
    world.step(170)
    after = positions()

    assert len(before) == 100
    assert all(after[npc] != position for npc, position in before.items())


@pytest.mark.parametrize("shards", [1, 4])
def test_a_player_that_destroys_itself_gets_its_result_and_watchers_its_last_words(shards):
    world = World(shards, checked=False)
    ann, bob = world.join("ann", 195, 100), world.join("bob", 205, 100)
    far = world.join("far", 240, 100)

    assert world.do(ann, "perish") == "farewell"
    assert ann.core.ending.code == "expired"
    for client in (ann, bob):
        assert client.frames[-1].events == [(ann.me.id, "died", {})]
    assert bob.frames[-1].left == bob.frames[-1].destroyed == [ann.me.id]
    assert far.frames[-1].events == far.frames[-1].destroyed == []


def test_events_of_a_first_login_are_shown_whichever_region_took_it():
    world = World(9)
    for number in range(9):
        client = world.join(f"p{number}", 200, 200)

        assert client.frames[0].events == [(client.me.id, "joined", {})]
    assert world.total("handoffs_in") == world.total("handoffs_out") == 0


@pytest.mark.parametrize(
    ("code", "fails"),
    [
        (lambda self: self.after(np.float64(0.1), self.hear, number=1), False),
        (lambda self: self.move_to(np.float32(9), np.int64(9), np.float32(3)), False),
        (lambda self: self.set_view(np.float64(9), None, np.str_("square")), False),
        (lambda self: self.join_group(np.str_("g")), False),
        (lambda self: self.set_camera(*np.ones(4)), False),
        (lambda self: setattr(self, "name", np.str_("n")), False),
        (lambda self: setattr(self, "speed", np.float64(3)), False),
        (lambda self: setattr(self, "name", "\ud800"), True),
        (lambda self: self.every(5e-324, self.hear, number=1), True),
        (lambda self: self.after(1e308, self.hear, number=1), True),
        (lambda self: self.set_view(1e308), True),
        (lambda self: self.reveal_to(self.id), False),
    ],
)
def test_no_value_that_a_handler_passes_can_bring_its_region_down(code, fails, monkeypatch):
    monkeypatch.setattr(playground.Tester, "on_join", code)
    world = World(4)
    ann = world.join("ann", 10, 10)
    world.do(ann, "jump", x=390, y=390)
    world.step(30)

    assert world.total("handler_errors") == fails


def test_what_populate_spawns_follows_from_the_seed_alone():
    def places(shards):
        world = Simulation(WorldSettings(), Rules(Scatter, [playground.Chest]), shards=shards)
        return sorted(s.position for region in world.shards for s in entity_states(world, region))

    class Scatter(playground.Playground):
        def populate(self):
            for _ in range(5):
                self.spawn(playground.Chest(at=(self.random.uniform(0, 2000), 5)))

    random = Random("0 0 0")
    assert places(1) == places(4) == sorted((random.uniform(0, 2000), 5) for _ in range(5))


def test_an_entity_that_the_game_cannot_load_is_set_aside_and_its_mail_comes_back(caplog):
    world = World(1, checked=False)
    ann = world.join("ann", 10, 10)
    chest = world.do(ann, "bury", x=12, y=12)
    world.store.connection.db.execute(
        "UPDATE entities SET state = CAST(replace(state, 'Chest', 'Crate') AS BLOB) WHERE id = ?",
        (chest,),
    )
    world.start(region_address(0))
    ann.call("tell", to=chest, number=7)
    world.step_until(lambda: ann.me.props["came_back"])

    assert f"entity {chest} stays in the store" in caplog.text
    assert world.store.connection.db.execute("SELECT count(*) FROM entities").fetchone() == (2,)
