"""Every rule of interest management, across borders and held to the oracle."""

import math
from random import Random

import pytest

from cluster.simulation import LinkConditions
from shard.aoi import Rooms
from shard.cameras import Camera, CameraLimits
from shard.machine import region_address
from shard.messages.border import BorderBatch
from shard.views import View
from tests.cluster.simulation.view_rules import ViewRules
from tests.cluster.simulation.worlds import World, enters, leaves

ROOM_FILE = """
[[room]]
name = "hall"
rectangle = [100, 100, 220, 300]
sees = ["vault"]

[[room]]
name = "vault"
rectangle = [220, 100, 300, 300]
"""


def room_at(x, y):
    inside = 100 <= x <= 300 and 100 <= y <= 300
    return ("hall" if x <= 220 else "vault") if inside else "outside"


PLAN = room_at, {"hall": {"hall", "vault"}, "vault": {"vault"}, "outside": {"outside"}}


def play_with_every_rule(world, seed, ticks):
    random = Random(seed)

    def anywhere():
        return random.uniform(0, 400), random.uniform(0, 400)

    clients = [world.join(f"p{n}", *anywhere()) for n in range(10)]
    ids = [client.me.id for client in clients]
    for _ in range(ticks):
        for client in clients:
            chance = random.random()
            if chance < 0.15:
                client.call("shift", others=ids)
            elif chance < 0.2:
                client.move_to(*anywhere())
            elif chance < 0.22:
                client.move_camera(*anywhere(), random.uniform(0, 300), random.uniform(0, 100))
        world.step()
    return clients


@pytest.mark.parametrize(
    ("shards", "index", "extra"),
    [
        (1, "cross_list", "fog"),
        (4, "cross_list", "rooms"),
        (4, "scan", "fog"),
        (6, "grid", "rooms"),
        (9, "cross_list", "fog"),
        (2, "grid", None),
    ],
)
def test_views_are_exact_with_every_rule_at_once(shards, index, extra):
    settings = {
        None: {},
        "fog": {"fog": True, "max_radius": 200},
        "rooms": {"rooms": Rooms.parse(ROOM_FILE), "plan": PLAN},
    }[extra]
    world = World(shards, sprites=60, seed=shards, index=index, steering=True, **settings)
    play_with_every_rule(world, shards, ticks=200)

    assert world.total("missed_deadlines") == world.total("handler_errors") == 0
    for rule in ("layer", "stealth", "reveal", "group", "camera", extra or "layer"):
        assert world.oracle.rules.decided_by[rule] > 100, rule


@pytest.mark.parametrize(
    "view",
    [
        View(shape="all"),
        View((60, 20), (66, 22), "rectangle"),
        View((30, 5), (35, 8), "cylinder"),
        View(30, 35, "sphere"),
    ],
    ids=lambda view: view.shape,
)
def test_any_shape_can_be_the_ordinary_view(view):
    world = World(9, runners=60, view=view)
    random = Random(0)
    clients = [world.join(f"p{n}", 130 + n, 200) for n in range(4)]
    for _ in range(5):
        for client in clients:
            client.move_to(random.uniform(0, 400), random.uniform(0, 400))
            client.call("become", traits={"altitude": random.uniform(-7, 7)})
        world.step(15)

    assert world.oracle.pairs_across_borders > 50


def test_one_spectator_sees_the_whole_map_and_is_seen_by_nobody():
    world = World(9, runners=40)
    ann, spectator = world.join("ann", 10, 10), world.join("spectator", 11, 11)
    world.do(spectator, "become", traits={"seen": False})
    world.do(spectator, "use", method="set_view", arguments=[None, None, "all"])
    world.step(40)

    assert len(spectator.entities) == 41
    assert spectator.core.view == View(shape="all")
    assert spectator.me.id not in ann.entities


def test_fog_follows_a_unit_when_camera_unit_and_target_are_on_three_shards():
    world = World(16, fog=True, steering=True, view=View(5, 6))
    general, spy = world.join("general", 10, 10), world.join("spy", 330, 350)
    world.do(general, "become", traits={"team": 1})
    general.move_camera(345, 350, 25, 25)
    world.step(10)
    assert not general.entities

    scout = world.do(general, "recruit", x=150, y=350, team=1, radius=190)
    world.step(10)
    assert list(general.entities) == [spy.me.id]
    assert len({world.owners(entity)[0] for entity in (general.me.id, scout, spy.me.id)}) == 3

    world.walk(spy, 341, 350)
    assert not general.entities


def test_a_party_stays_in_view_through_teleports_logouts_and_a_crash():
    world = World(16)
    ann, bob = world.join("ann", 10, 10), world.join("bob", 390, 390)
    for client in (ann, bob):
        world.do(client, "use", method="join_group", arguments=["party"])
    for step in range(12):
        ann.call("jump", x=step * 97 % 400, y=step * 61 % 400)
        bob.call("jump", x=step * 53 % 400, y=399 - step * 89 % 400)
    world.step(20)
    assert (enters(ann, bob.me.id), leaves(ann, bob.me.id)) == (1, 0)

    bob.log_out()
    world.step_until(lambda: not ann.entities)
    bob = world.join("bob", 0, 0)
    assert (list(ann.entities), list(bob.entities)) == ([bob.me.id], [ann.me.id])

    ann.on_frame = bob.on_frame = None
    world.start(region_address(world.owners(ann.me.id)[0]))
    world.step(10)
    world.do(ann, "jump", x=200, y=10)
    assert bob.entities[ann.me.id].position == (200, 10)
    assert list(ann.entities) == [bob.me.id]

    world.do(bob, "use", method="leave_group", arguments=["party"])
    world.step(5)
    assert not ann.entities
    assert world.store.connection.db.execute("SELECT count(*) FROM group_links").fetchone() == (0,)


def test_views_heal_after_every_rule_has_been_used_on_lossy_links():
    world = World(9, sprites=0, steering=True, fog=True, checked=False)
    world.network.conditions = LinkConditions(drop=0.05, repeat=0.05, late=0.1)
    clients = play_with_every_rule(world, seed=3, ticks=200)
    world.network.conditions = LinkConditions()
    for client in clients:
        client.call("look", radius=100, shape="circle")
    world.step(60)

    rules = ViewRules(world.settings, None)
    for _ in range(2):
        views = rules.next_views({entity.id: entity for entity in world.next_states()})
    assert any(views.values())
    assert {client.me.id: set(client.entities) for client in clients} == views


def test_a_ghost_that_may_have_gone_into_hiding_is_not_shown():
    world = World(2, checked=False)
    ann, bob = world.join("ann", 195, 100), world.join("bob", 205, 100)
    world.network.filters.append(
        lambda _, sent: not (isinstance(sent.message, BorderBatch) and sent.message.updates)
    )
    world.do(bob, "become", traits={"stealth": 1})
    world.step(2)

    assert not ann.entities


def test_a_camera_is_applied_once_it_settles_within_its_size_and_rate():
    world = World(4, steering=True, camera=CameraLimits((40, 20), settle=0.2, interval=1.0))
    ann = world.join("ann", 10, 10)
    for x in range(100, 300, 10):
        ann.move_camera(x, 500, 1e9, 5)
        world.step()
    assert ann.core.camera is None
    world.step(5)
    assert ann.core.camera == Camera(290, 400, 40, 5)

    applied_on = world.tick
    ann.move_camera(50, 50, 10, 10)
    world.do(ann, "jump", x=390, y=390)
    world.step_until(lambda: ann.core.camera.x == 50)
    assert world.tick == applied_on + 20


@pytest.mark.parametrize(
    ("in_world_file", "for_player", "allowed"),
    [(False, None, False), (True, None, True), (False, True, True), (True, False, False)],
)
def test_a_client_steers_a_camera_only_where_that_is_allowed(in_world_file, for_player, allowed):
    world = World(4, steering=in_world_file)
    ann, bob = world.join("ann", 10, 10), world.join("bob", 390, 390)
    if for_player is not None:
        world.do(ann, "become", traits={"steers_camera": for_player})
    ann.move_camera(390, 390, 10, 10)
    world.step(10)

    assert (bob.me.id in ann.entities) is allowed


@pytest.mark.parametrize("shards", [1, 4])
def test_queries_find_what_is_near_on_any_shard(shards):
    world = World(shards)
    ann = world.join("ann", 199, 199)
    near, far, _ = (
        world.do(ann, "bury", x=x, y=y) for x, y in [(202, 203), (190, 220), (240, 199)]
    )
    hidden, elsewhere = world.join("hidden", 209, 199), world.join("elsewhere", 199, 199)
    world.do(hidden, "become", traits={"stealth": 1})
    world.do(elsewhere, "become", traits={"layer": 2})

    def found(method, *arguments):
        return [other[0] for other in world.do(ann, "use", method=method, arguments=arguments)]

    assert found("nearby", 35) == [near, hidden.me.id, far]
    assert found("nearby", 5) == [near]
    assert found("nearby", None, 2) == [near, hidden.me.id]
    assert found("in_rectangle", [180, 200], [230, 230]) == [near, far]
    assert world.do(ann, "use", method="nearby", arguments=[None, 1]) == [[near, "Chest", 202, 203]]


@pytest.mark.parametrize(
    ("method", "arguments", "says"),
    [
        ("nearby", [36], "leave radius, 35, not 36"),
        ("set_view", [10, 5], "leave_radius 5.0 is less than radius 10.0"),
        ("set_view", [10, None, "blob"], "unknown shape 'blob'"),
        ("set_view", [10, None, "rectangle"], "two numbers from 0 to 1e9, not 10"),
        ("set_view", [None, 60], "a circle's radius is one number"),
        ("set_view", [None, None, "square"], "a square's radius is one number"),
        ("set_view", [101], "larger than view.max_radius, 100"),
        ("set_view", [None, None, "all"], "the whole map is larger"),
        ("set_camera", [1, 1, -5, 5], "(1, 1, -5, 5)"),
        ("join_group", ["a\n"], r"not 'a\n'"),
        ("reveal_to", [-1], "-1 is not an entity id"),
    ],
)
def test_a_bad_size_or_shape_is_named_and_changes_nothing(method, arguments, says, caplog):
    world = World(1, max_radius=100)
    ann = world.join("ann", 10, 10)

    assert world.answer(ann, "use", method=method, arguments=arguments).error == "failed"
    assert says in caplog.text
    assert (ann.core.view, ann.core.camera) == (View(30, 35), None)


def test_a_pile_up_is_reported_and_the_world_plays_on_and_heals(caplog):
    world = World(4, max_pairs=20, checked=False)
    clients = [world.join(f"p{n}", 199 + n % 2, 199) for n in range(12)]
    world.step(3)
    assert world.total("pile_ups") > 0
    assert "view.max_pairs" in caplog.text
    assert all(client.frames[-1].tick == world.tick for client in clients)

    for client in clients[4:]:
        client.log_out()
    world.step(10)
    assert [len(client.entities) for client in clients[:4]] == [3] * 4


@pytest.mark.parametrize("lazy", [{"move_threshold": 3.0}, {"entry_ticks": 4}], ids=str)
def test_lazy_options_keep_their_error_bounds_across_borders(lazy):
    world = World(4, runners=80, checked=False, **lazy)
    clients = [world.join(f"p{n}", 185 + 10 * n, 195) for n in range(4)]
    slack, patience = 2 * lazy.get("move_threshold", 0), lazy.get("entry_ticks", 1)
    random, waited, lateness = Random(0), {}, 0
    for _ in range(200):
        random.choice(clients).move_to(random.uniform(170, 230), random.uniform(170, 230))
        everyone = {entity.id: entity.position for entity in world.next_states()}
        for client in clients:
            for other, position in everyone.items():
                distance, pair = math.dist(position, everyone[client.me.id]), (client, other)
                missing = other not in client.entities and other != client.me.id
                assert missing or distance <= 35 + slack
                lateness += missing and distance <= 30
                waited[pair] = waited.get(pair, 0) + 1 if missing and distance <= 30 - slack else 0
                assert waited[pair] < patience

    assert lateness > 0
