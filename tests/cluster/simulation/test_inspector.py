import math
import struct

import msgpack
import pytest

from shard.machine import Role, gateway_address
from shard.messages.survey import Surveyed
from tests.cluster.simulation.worlds import World
from tests.game import continents
from tests.gateway.script import FakeLink


def tell(world, event, line, *data):
    action = getattr(world.gateways[0], event)
    world.network.drive(gateway_address(0), lambda now: action(line, *data, now))


def inspect(world):
    line = FakeLink()
    tell(world, "open", line)
    tell(world, "read", line, msgpack.packb([3, 1, {"inspect": True}]))
    return line


def dots(survey):
    return list(struct.iter_unpack("<QffffHH", survey[5]))


def test_surveys_show_every_entity_with_its_owner_its_ghosts_and_its_handoffs():
    world = World(4, runners=20)
    ann, line = world.join("ann", 190, 100), inspect(world)
    world.walk(ann, 215, 100)
    world.step(6)

    chart, *surveys = line.messages
    assert (chart[:5], len(chart[5])) == ([11, "demo", 20, 400, 400], 4)
    latest = {survey[1]: survey for survey in surveys}
    owned = [dot[0] for survey in latest.values() for dot in dots(survey) if not dot[6] & 1]
    assert 19 <= len(owned) == len(set(owned)) <= 21  # one may be between two owners
    [owner] = world.owners(ann.me.id)
    anns = {r: dot for r, survey in latest.items() for dot in dots(survey) if dot[0] == ann.me.id}
    assert {region: dot[6] for region, dot in anns.items()} == {0: 3, owner: 2}
    assert (anns[owner][1:3], latest[owner][4][anns[owner][5]]) == ((215, 100), "Tester")
    assert any(d[0] == ann.me.id and d[6] == 6 for s in surveys if s[1] == owner for d in dots(s))


def test_a_slow_inspector_is_owed_one_survey_a_region_and_none_is_made_once_it_has_gone():
    world, made = World(4, checked=False), []
    line = inspect(world)
    world.step(10)
    tell(world, "pause", line)
    had = len(line.messages)
    world.step(60)
    tell(world, "drained", line)
    assert sorted(survey[1] for survey in line.messages[had:]) == [0, 1, 2, 3]

    tell(world, "read", line, msgpack.packb([4, 1, 5, 5]))
    assert line.goodbye == "bad_message"
    world.step(70)
    world.network.filters.append(lambda sender, sent: made.append((sender.role, sent)) or True)
    world.step(20)
    assert any(role is Role.REGION for role, _ in made)
    assert not any(isinstance(sent.message, Surveyed) for _, sent in made)


@pytest.mark.parametrize("limit", [1000, 2])
def test_surveys_give_each_entitys_map_and_instance_and_its_place_there(limit, monkeypatch):
    monkeypatch.setattr("shard.frames.survey.MAX_ZONES", limit)
    cave = {"width": 5, "height": 5, "instanced": True}
    world = continents.new_world(1, maps=continents.MAPS | {"cave": cave})
    ann, bob = world.join("ann"), world.join("bob")
    for client, place in [
        (ann, {"x": 1, "y": 1, "map": "cave", "instance": "empty"}),
        (bob, {"x": 1, "y": 1, "map": "crypt", "instance": "left"}),
        (ann, {"x": 590, "y": 20, "map": "north"}),
        (bob, {"x": 30, "y": 40, "map": "crypt", "instance": "played"}),
    ]:
        client.call("go", **place)
        world.step(3)
    line = inspect(world._simulation)
    world.step(10)

    chart, *_, survey = line.messages
    assert chart[6][1:3] == [["north", 600, 200, 400], ["crypt", 100, 100, None]]
    zones = [["north", None, 1, 1], ["crypt", "played", 4, 1], ["crypt", "left", 3, 0]]
    assert survey[6] == [*zones, ["cave", "empty", 0, 0]][:limit]
    ids = [dot[0] for dot in dots(survey)]
    places = dict(zip(ids, struct.iter_unpack("<ffffH", survey[7]), strict=True))
    assert (places[ann.me.id], places[bob.me.id]) == ((590, 20, 0, 0, 0), (30, 40, 0, 0, 1))
    assert [place[4] for place in places.values()].count(2 if limit > 2 else 65535) == 3


def test_surveys_give_the_facing_layer_and_team_of_entities_and_of_their_ghosts():
    world = World(2, checked=False)
    ann, line = world.join("ann", 195, 100), inspect(world)
    world.do(ann, "become", traits={"layer": 3, "team": 7})
    world.walk(ann, 195, 105)
    world.step(6)

    latest = {survey[1]: survey for survey in line.messages[1:]}
    traits = [struct.unpack("<fII", survey[8]) for survey in latest.values()]
    assert traits == [(pytest.approx(math.pi / 2), 3, 7)] * 2
