"""Following one entity, and finding a player by name."""

import random

import pytest

from shard.machine import STORE, region_address
from shard.messages import survey
from tests.cluster.simulation.inspectors import (
    DECLINED,
    DETAILS,
    FIND,
    FOLLOW,
    FOUND,
    LOOK,
    Details,
    Inspector,
    ids,
)
from tests.cluster.simulation.worlds import World
from tests.game import continents

AREA = ["main", None, 0, 0, 0, 400, 400]


def follower(world, entity, **options):
    inspector = Inspector(world, **options)
    inspector.say(FOLLOW, entity)
    return inspector


@pytest.mark.parametrize("fog", [False, pytest.param(True, marks=pytest.mark.long)])
def test_sees_and_seen_by_match_a_brute_force_check_across_borders_and_handoffs(fog):
    world = World(4, sprites=40, width=160, height=160, fog=fog, gateways=2, seed=3)
    ann, chance = world.join("ann", 78, 78), random.Random(1)
    followed = [ann.me.id, *chance.sample(sorted(world.oracle.world.keys() - {ann.me.id}), 9)]
    inspectors = [follower(world, e, gateway=n % 2) for n, e in enumerate(followed)]
    truth = {}
    for _ in range(80):
        ann.move_to(chance.uniform(60, 100), chance.uniform(60, 100))
        world.step()
        truth[world.oracle.computed_tick] = world.oracle.views, world.oracle.world

    across = handed_over = 0
    for inspector in inspectors:
        told = [d for d in map(Details._make, inspector.all(DETAILS)) if d.tick in truth]
        assert len(told) >= 12
        for details in told:
            (views, states), entity = truth[details.tick], details.entity
            assert (details.state, details.exact) == ("present", True)
            assert ids(details.sees) == views.get(entity, set())
            assert ids(details.seen_by) == {e for e, view in views.items() if entity in view}
            for count, listed in (details.sees, details.seen_by):
                assert listed == sorted([e, states[e].kind] for e, _ in listed)
                assert count == len(listed)
            assert details.facts["region"] == states[entity].region
            across += sum(states[e].region != states[entity].region for e in ids(details.seen_by))
        handed_over += len({details.facts["region"] for details in told}) > 1
    assert across > 50
    assert handed_over > 2


def test_a_player_is_followed_to_other_maps_out_of_the_world_and_back():
    world = continents.new_world(2)
    ann = world.join("ann")
    inspector = follower(world._simulation, entity := ann.me.id)
    details = inspector.next_details("present", lambda d: d.account)
    assert (details.account, details.facts["kind"]) == (["ann", True], "Traveller")
    assert details.facts["properties"]["beats"] > 0  # which no client is sent

    ann.call("go", x=30, y=40, map="crypt", instance="deep")
    details = inspector.next_details("present", lambda d: d.sees[0] == continents.GHOULS)
    place = [details.facts[key] for key in ("map", "instance", "position")]
    assert place == ["crypt", "deep", [30, 40, 0]]
    ghoul = follower(world._simulation, min(ids(details.sees)))
    assert ghoul.next_details("present").seen_by == [1, [[entity, "Traveller"]]]

    ann.call("go", x=590, y=20, map="north")
    inspector.next_details("present", lambda d: d.facts["map"] == "north")
    assert ghoul.next_details("gone").facts is None  # its instance has closed
    ann.log_out()
    details = inspector.next_details("offline")
    assert (details.facts["position"], details.facts["region"]) == ([590, 20, 0], None)
    world.join("ann")
    inspector.next_details("present")
    assert {message[1] for message in inspector.all(DETAILS)} == {"present", "offline"}


def test_a_silent_region_makes_its_entities_unreachable_and_the_others_inexact():
    world = World(2, checked=False)
    ann, bob = world.join("ann", 190, 100), world.join("bob", 210, 100)
    chest = world.do(bob, "bury", x=220, y=100)
    near, far = follower(world, ann.me.id), follower(world, chest)
    assert ids(near.next_details("present").seen_by) == {bob.me.id}

    world.kill(region_address(1))
    assert near.next_details("present", lambda d: not d.exact).seen_by == [0, []]
    far.next_details("unreachable")
    world.start(region_address(1))
    far.next_details("present", lambda d: d.exact)
    assert "gone" not in {message[1] for message in far.all(DETAILS)}


def test_long_lists_and_large_entities_are_cut_short_and_take_turns(monkeypatch):
    for module in ("shard.inspection.reporter", "gateway.sessions.inspection.entities"):
        monkeypatch.setattr(f"{module}.MAX_LISTED", 2)
    monkeypatch.setattr("shard.examination.SHOWN_BYTES", 5)
    monkeypatch.setattr("shard.inspection.reporter.FACTS_BYTES", 1)
    world = World(2, checked=False)
    players = [world.join(f"p{n}", 195 + 2 * n, 100).me.id for n in range(7)]
    for entity, inspector in [(e, follower(world, e)) for e in players[:3]]:
        details = inspector.next_details("present")
        first = [[e, "Tester"] for e in sorted(players) if e != entity][:2]
        assert details.sees == details.seen_by == [6, first]
        assert "name" in details.facts["left_out"]
        assert "name" not in details.facts["properties"]


def test_a_name_finds_the_account_and_the_guest_whether_online_or_not():
    world = World(2, checked=False)
    guest = world.join("zoë", 10, 10)
    account = world.connect("zoë", {"at": [300, 10]}, claims={})
    world.step_until(lambda: account.frames)
    expected = [[account.me.id, "zoë", False, True], [guest.me.id, "zoë", True, False]]
    guest.log_out()
    world.step(5)
    inspector = Inspector(world)
    for name in ("zoe\u0308", "Zoë", "", "a\0", "x" * 300):
        inspector.say(FIND, name)
    world.step(5)
    assert {name: found for name, found in inspector.all(FOUND) if found} == {"zoe\u0308": expected}
    assert len(inspector.all(FOUND)) == 5

    world.kill(STORE)
    for number in range(17):
        inspector.say(FIND, f"n{number}")
    assert inspector.all(DECLINED) == [[[FIND, "n16"], "16 searches are under way; try again"]]
    world.network.run_until(world.network.now + 6)
    assert inspector.all(DECLINED)[-1] == [[FIND, "n15"], "the store does not answer; try again"]


@pytest.mark.parametrize("asked", [(LOOK, AREA), (FOLLOW, 1), (FIND, "ann")])
@pytest.mark.parametrize("ticks", [0, 5], ids=["logging in", "playing"])
def test_a_player_who_asks_is_refused_and_told_nothing(asked, ticks):
    world = World(1, checked=False)
    admin = Inspector(world)
    admin.say(*asked)
    player = Inspector(world, greeting={"name": "ann", "options": {"at": [5, 5]}})
    world.step(ticks)
    player.say(*asked)
    world.step(12)
    assert player.messages[-1] == [2, "bad_message", "only an inspector may look, follow or find"]
    assert not any(message[0] >= LOOK for message in player.messages)


def test_a_gateway_follows_only_so_many_entities_and_shares_their_answers():
    world = World(1, checked=False)
    inspectors = [follower(world, entity) for entity in (*range(1000, 1009), 1000)]
    reason = "this gateway's inspectors follow 8 entities already"
    assert [i.all(DECLINED) for i in inspectors[7:]] == [[], [[[FOLLOW, 1008], reason]], []]
    inspectors[9].next_details("gone")
    inspectors[1].tell("closed")
    inspectors[8].say(FOLLOW, 1008)
    inspectors[8].next_details("gone")
    assert world.gateways[0].stats.inspectors == 9


def test_a_flood_of_requests_does_not_reach_the_regions_and_all_ends_with_the_inspector():
    world, sent = World(1, checked=False), []
    world.network.filters.append(lambda _, envelope: sent.append(type(envelope.message)) or True)
    inspector = Inspector(world)
    for tick in range(20):
        for number in range(5):
            inspector.say(FOLLOW, 5 * tick + number)
            inspector.say(LOOK, [*AREA[:-1], 5 * tick + number])
        world.step()
    assert 5 < sent.count(survey.AskReports) <= 11

    inspector.tell("closed")
    world.step(70)
    sent.clear()
    world.step(20)
    assert sent
    assert not [kind for kind in sent if kind.__module__ == survey.__name__]
