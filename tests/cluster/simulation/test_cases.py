"""Faults that other engines have shipped, each tried on one shard and across borders."""

import itertools

import pytest

from shard.machine import Role
from shard.messages.storage import Commit
from tests.cluster.simulation.worlds import World, enters, entity_states, leaves

DIRECTIONS = [d for d in itertools.product((-1, 0, 1), repeat=2) if d != (0, 0)]


@pytest.fixture
def world(shards):
    return World(shards)


def test_walking_out_of_range_in_any_direction_is_one_leave_for_each_side(world):
    ann, bob = world.join("ann", 199, 199), world.join("bob", 201, 201)
    for walks, (dx, dy) in enumerate(DIRECTIONS, start=1):
        world.walk(bob, 201 + 60 * dx, 201 + 60 * dy)
        assert leaves(ann, bob.me.id) == leaves(bob, ann.me.id) == walks
        world.walk(bob, 201, 201)
        assert enters(ann, bob.me.id) == enters(bob, ann.me.id) == walks + 1


def test_teleporting_onto_another_shows_both_by_the_time_of_the_result(world):
    ann, bob = world.join("ann", 10, 10), world.join("bob", 390, 390)
    world.do(ann, "jump", x=390, y=390)

    assert ann.me.position == (390, 390)
    assert list(ann.entities) == [bob.me.id]
    assert list(bob.entities) == [ann.me.id]


def test_a_teleport_on_every_tick_lands_each_time(world):
    ann = world.join("ann", 10, 10)
    places = [(390, 390), (10, 390), (11, 390), (390, 10), (200, 200)]
    positions = []
    ann.on_bytes = lambda _: positions.append(ann.me.position)
    numbers = [ann.call("jump", x=x, y=y) for x, y in places]
    world.step_until(lambda: numbers[-1] in ann.results)
    world.step()

    assert list(dict.fromkeys(positions)) == [(10, 10), *places]


def test_a_view_of_radius_zero_stays_empty_after_logging_in_again(world):
    world.join("bob", 201, 201)
    ann = world.join("ann", 199, 199)
    world.do(ann, "look", radius=0)
    ann.log_out()
    world.step_until(lambda: not world.owners(ann.me.id))
    again = world.join("ann", 0, 0)
    world.step(5)

    assert (again.me.id, again.me.position) == (ann.me.id, (199, 199))
    assert not any(frame.entered for frame in again.frames)


def test_numbered_commands_sent_while_crossing_borders_apply_once_in_order(world, shards):
    ann = world.join("ann", 150, 170)
    ann.move_to(260, 230)
    numbers = []
    for number in range(0, 100, 2):
        numbers += [ann.call("note", number=number), ann.call("note", number=number + 1)]
        world.step()
    world.step_until(lambda: len(ann.results) == 100)

    assert ann.me.props["log"] == list(range(100))
    assert [ann.results[number].value for number in numbers] == list(range(1, 101))
    assert world.total("handoffs_out") >= (2 if shards > 1 else 0)


def test_a_socket_dropped_on_the_handoff_tick_leaves_no_copy_after_the_grace_period():
    world = World(4)
    ann, bob = world.join("ann", 195, 100), world.join("bob", 200, 110)

    def drop_on_handoff(sender, envelope):
        commit = envelope.message
        if isinstance(commit, Commit) and any(r.owner != sender.number for r in commit.records):
            world.network.at(0, ann.socket.drop)
        return True

    world.network.filters.append(drop_on_handoff)
    ann.move_to(210, 100)
    world.step_until(lambda: not ann.connected)
    world.step(30)
    assert world.owners(ann.me.id) == [2]
    world.step(20)

    assert world.owners(ann.me.id) == []
    assert world.total("entities") == 1
    assert not bob.entities
    assert world.store.connection.db.execute("SELECT count(owner) FROM entities").fetchone() == (1,)


def test_a_thousand_unwatched_npcs_keep_their_ids_and_one_owner_each():
    world = World(9, runners=1000)
    world.step(100)
    ids = sorted(world.oracle.states_by_tick[world.tick])

    assert len(set(ids)) == 1000
    assert all(sorted(world.oracle.states_by_tick[world.tick - age]) == ids for age in range(100))
    assert world.total("handoffs_out") > 1000
    stored = dict(
        world.store.connection.db.execute("SELECT id, owner FROM entities WHERE arrives IS NULL")
    )
    held = {s.id: s.region for region in world.shards for s in entity_states(world, region)}
    assert stored == held


def test_of_two_who_take_one_item_in_the_same_tick_one_gets_it_and_both_learn_who(world):
    ann, bob = world.join("ann", 195, 100), world.join("bob", 205, 100)
    chest = world.do(ann, "bury", x=200, y=100)
    ann.call("take", chest=chest)
    bob.call("take", chest=chest)
    world.step_until(lambda: ann.me.props["heard"] and bob.me.props["heard"])

    assert ann.me.props["heard"] == bob.me.props["heard"]
    assert ann.me.props["heard"] in ([ann.me.id], [bob.me.id])


def test_a_visible_entity_crossing_borders_neither_leaves_nor_enters(world):
    ann, bob = world.join("ann", 195, 195), world.join("bob", 190, 190)
    for corner in [(210, 190), (210, 210), (190, 210), (190, 190), (210, 210)]:
        world.walk(bob, *corner)
    world.do(bob, "jump", x=190, y=190)

    assert (enters(ann, bob.me.id), leaves(ann, bob.me.id)) == (1, 0)
    assert (enters(bob, ann.me.id), leaves(bob, ann.me.id)) == (1, 0)


def test_walking_along_a_border_does_not_bounce_between_owners():
    world = World(2)
    ann = world.join("ann", 199, 10)
    before = world.total("handoffs_out")
    for lap in range(10):
        world.walk(ann, 203 if lap % 2 else 197, 20 + 10 * lap)

    assert world.total("handoffs_out") == before


def test_what_is_seen_only_by_the_leave_radius_stays_seen_through_a_handoff():
    world = World(2)
    ann, bob = world.join("ann", 190, 100), world.join("bob", 175, 100)
    world.walk(ann, 209, 100)

    assert world.owners(ann.me.id) == [1]
    assert world.do(ann, "can_see", target=bob.me.id)
    assert leaves(ann, bob.me.id) == 0


def test_game_code_knows_its_view_on_every_tick_of_a_crossing():
    world = World(2)
    ann, bob = world.join("ann", 190, 100), world.join("bob", 200, 110)
    ann.move_to(215, 100)
    for _ in range(15):
        ann.call("can_see", target=bob.me.id)
        world.step()

    assert world.owners(ann.me.id) == [1]
    assert [result.value for result in ann.results.values()] == [True] * 15


def test_an_entity_that_leaves_the_view_and_is_destroyed_leaves_once(world):
    ann = world.join("ann", 190, 100)
    chest = world.do(ann, "bury", x=210, y=100)
    world.step_until(lambda: chest in ann.entities)
    world.walk(ann, 170, 100)
    world.do(ann, "banish", target=chest)
    world.step_until(lambda: not world.owners(chest))
    world.step(2)

    assert leaves(ann, chest) == 1


@pytest.mark.parametrize("delay", range(6))
def test_everyone_agrees_on_a_property_that_changes_as_a_client_joins(world, delay):
    ann, bob = world.join("ann", 195, 100), world.join("bob", 205, 100)
    cat = world.oracle.watch(world.connect("cat", {"at": [206, 101]}))
    world.step(delay)
    world.do(ann, "feel", mood=7)
    world.step(6)

    moods = [client.entities[ann.me.id].props["mood"] for client in (bob, cat)]
    assert moods == [7, 7]


def test_joining_a_busy_world_gives_no_update_before_an_enter(shards):
    world = World(shards, runners=300)
    # The client core raises on an update for an entity that it has not been told of.
    clients = [world.join(f"p{n}", 190 + 2 * n, 200) for n in range(10)]
    world.step(10)

    assert all(client.frames[0].entered for client in clients)


def test_destroy_and_respawn_in_one_tick_is_a_leave_and_a_full_enter(world):
    ann = world.join("ann", 190, 100)
    chest = world.do(ann, "bury", x=210, y=100)
    world.step_until(lambda: chest in ann.entities)
    ann.call("banish", target=chest, respawn=True)
    world.step_until(lambda: chest not in ann.entities)

    [reborn] = ann.frames[-1].entered
    assert ann.frames[-1].left == [chest]
    assert (ann.entities[reborn].kind, ann.entities[reborn].position) == ("Chest", (210, 100))


@pytest.mark.parametrize("gateway", [0, 1])
def test_a_session_resumed_on_a_second_socket_survives_closing_the_first(shards, gateway):
    world = World(shards, gateways=2, checked=False)
    ann = world.join("ann", 199, 199)
    first = ann.socket
    world.resume(ann, gateway=gateway)
    world.step_until(lambda: sum(frame.snapshot for frame in ann.frames) == 2)
    first.drop()
    world.step(60)

    assert world.do(ann, "note", number=1) == 1
    assert ann.me.props["joins"] == 1


@pytest.mark.parametrize("gateway", [0, 1])
def test_the_newest_login_wins_and_the_older_is_told_so(shards, gateway):
    world = World(shards, gateways=2, checked=False)
    older = world.join("ann", 199, 199)
    world.do(older, "note", number=1)
    newer = world.join("ann", 0, 0, gateway=gateway)
    world.step_until(lambda: not older.connected)

    assert older.core.ending.code == "replaced"
    assert newer.me.id == older.me.id
    assert world.do(newer, "note", number=2) == 2
    assert newer.me.props["joins"] == 2


def test_a_client_that_stops_reading_is_resynchronised_and_nobody_else_notices(shards):
    world = World(shards, runners=100)
    ann, bob = world.join("ann", 195, 100), world.join("bob", 205, 100)
    ann.socket.drive_gateway(lambda now: world.gateways[0].pause(ann.socket, now))
    received = len(ann.frames)
    world.step(40)
    assert len(ann.frames) == received

    del world.oracle.last_frame[ann]
    ann.socket.drive_gateway(lambda now: world.gateways[0].drained(ann.socket, now))
    world.step_until(lambda: len(ann.frames) > received)
    assert ann.frames[received].snapshot
    assert bob.frames[-1].tick == world.tick


@pytest.mark.parametrize("bad", [-1.0, 400.5, 1e300])
def test_a_teleport_off_the_map_fails_and_moves_nobody(world, bad):
    ann = world.join("ann", 195, 100)

    assert world.answer(ann, "jump", x=bad, y=5).error == "failed"
    assert ann.me.position == (195, 100)


def test_a_walk_off_the_map_ends_at_its_edge(world):
    ann = world.join("ann", 390, 10)
    ann.move_to(1e308, -1e308)
    world.step_until(lambda: ann.me.position == (400, 0))


def test_no_hidden_value_is_in_the_bytes_that_a_client_or_a_neighbour_gets(shards):
    world = World(shards, runners=300)
    ann, bob = world.join("ann", 195, 100), world.join("bob", 205, 100)
    far = world.join("far-away", 5, 395)
    to_ann, to_bob, between_regions = bytearray(), bytearray(), []
    ann.on_bytes, bob.on_bytes = to_ann.extend, to_bob.extend

    def record(sender, envelope):
        if sender.role is envelope.to.role is Role.REGION:
            between_regions.extend(getattr(envelope.message, "news", []))
        return True

    world.network.filters.append(record)
    world.do(bob, "note", number=0x5EC2E7AB)
    world.do(far, "feel", mood=0x5EC2E7AB)
    world.walk(bob, 190, 100)
    world.step(40)

    secret_number = (0x5EC2E7AB).to_bytes(4)
    assert secret_number in to_bob
    assert b"Runner" in to_ann
    for hidden in (secret_number, b"secret", b"far-away"):
        assert hidden not in to_ann
    assert b"secret" not in to_bob
    assert "secret" not in repr(between_regions)
