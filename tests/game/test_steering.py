"""Steering, with the real client's prediction, through a link that delays it."""

import math
from itertools import pairwise
from random import Random

import pytest

from cluster.coordinator.machine import DesiredState
from cluster.simulation.pool import SimulatedPool
from gateway.client.core import ClientCore
from gateway.client.prediction import step_of
from gateway.protocol import encode
from gateway.protocol.messages import SteerMessage
from shard.machine import COORDINATOR, region_address
from shard.messages.steering import STEP
from shard.messages.storage import Commit
from worldshard import Game, Login, Player, Terrain, command, public
from worldshard.testing import World

SPEED = 8.0
WALLS = [((40, 20), (42, 45)), ((55, 55), (80, 57)), ((48, 62), (50, 64)), ((50, 64), (52, 66))]
CONFIG = {
    "world": {"width": 100, "height": 100},
    "view": {"terrain_radius": 60},
    "movement": {"direct": True},
    "cluster": {"handoff_margin": 1},
}


class Runner(Player):
    speed = SPEED
    moves: int = public(0)

    def on_move(self, x, y):
        self.moves += 1
        self.move_to(x, y)

    @command
    def do(self, method: str, arguments: list[bool | float | list[float] | None]) -> None:
        getattr(self, method)(*arguments)

    @command
    def set_speed(self, speed: float) -> None:
        self.speed = speed


class Yard(Game):
    def new_player(self, login: Login) -> Player:
        return Runner(at=login.options["at"])

    def terrain(self, layer):
        cells = [[False] * 100 for _ in range(100)]
        for (x0, y0), (x1, y1) in WALLS:
            for y in range(y0, y1):
                cells[y][x0:x1] = [True] * (x1 - x0)
        return Terrain(cells, 1.0)


def is_in_a_wall(x, y):
    return any(x0 <= x < x1 and y0 <= y < y1 for (x0, y0), (x1, y1) in WALLS)


def join(world, name="ann", at=(45, 50)):
    return world.join(name, options={"at": at})


class SlowLink:
    """Delays both ways of a test client's connection by 55 to 95 ms, and keeps their order."""

    def __init__(self, client, seed=0):
        self._client, self._random = client._client, Random(seed)
        self._free_at = {}
        self.held_until = 0.0
        self.corrections = []
        receive, self._client.receive = self._client.receive, self._receive
        self._deliver, self._client._flush = receive, self._flush
        self._client.on_frame = lambda client, frame: self._note(client.core.prediction)

    def _note(self, prediction):
        self.corrections.append(prediction.correction)

    def _later(self, way, action):
        network, earliest = self._client.network, self.held_until * (way == "up")
        due = max(network.now + self._random.uniform(0.055, 0.095), earliest)
        self._free_at[way] = max(due, self._free_at.get(way, 0) + 1e-9)
        network.at(self._free_at[way], action)

    def _receive(self, socket, data):
        self._later("down", lambda: self._deliver(socket, data))

    def _flush(self):
        socket = self._client.socket
        for data in self._client.core.take_outgoing():

            def read(now, data=data):
                return socket.open and socket.sessions.read(socket, data, now)

            self._later("up", lambda read=read: socket.drive_gateway(read))


def roam(world, client, seconds, random):
    """Change direction five times a second, around the middle of the map."""
    for _ in range(round(5 * seconds)):
        x, y = client.predicted_position
        pull = 0.04 * (50 - x), 0.04 * (50 - y)
        client.steer(*(random.choice([-1, 0, 1]) + (abs(p) > 0.3) * p for p in pull))
        world.run(0.2)
        assert not is_in_a_wall(*client.me.position)


def comes_to_rest_where_predicted(world, client):
    client.steer(0, 0)
    world.run(2)
    assert client.me.velocity == (0, 0)
    assert client.me.position == pytest.approx(client.predicted_position, abs=1e-3)


def test_it_is_off_until_the_game_turns_it_on():
    world = World(Yard, config=CONFIG | {"movement": {}})
    ann = join(world)
    ann.steer(1, 0)
    world.run(1)
    assert (ann.can_steer, ann.me.position, ann.predicted_position) == (False, (45, 50), (45, 50))
    ann.call("do", method="allow_steering", arguments=[True])
    world.run(0.5)
    assert ann.can_steer
    assert ann.me.position[0] > 47


def test_it_walks_at_the_players_speed_and_faces_its_way_unless_told_otherwise(shards):
    world = World(Yard, shards=shards, config=CONFIG)
    ann, bob = join(world), join(world, "bob", (60, 40))
    ann.steer(30, -40)
    world.run(1)
    seen = bob.entities[ann.id]
    assert seen.velocity == pytest.approx((0.6 * SPEED, -0.8 * SPEED), abs=1e-3)
    assert seen.facing == ann.me.facing == pytest.approx(math.atan2(-4, 3), abs=1e-3)
    ann.steer(1, 0, facing=3 * math.pi)
    world.run(0.5)
    assert (seen.velocity, abs(seen.facing)) == ((SPEED, 0), pytest.approx(math.pi))
    ann.steer(0, 0, facing=1)
    world.run(0.5)
    assert (seen.velocity, seen.facing) == ((0, 0), pytest.approx(1, abs=1e-3))
    assert world.get(Runner, ann.id).facing == pytest.approx(1, abs=1e-3)
    assert ann.me.props["moves"] == 0


def test_it_slides_along_a_wall_and_stops_at_the_edge_of_the_map():
    world = World(Yard, config=CONFIG)
    ann = join(world, at=(39, 25))
    ann.steer(1, 1)
    world.run(1)
    assert ann.me.position[0] == pytest.approx(40, abs=0.01)
    assert ann.me.velocity == pytest.approx((0, SPEED / math.sqrt(2)))
    ann.steer(0, -1)
    world.run(5)
    assert (ann.me.position[1], ann.me.velocity) == (pytest.approx(0, abs=0.01), (0, 0))


def test_the_player_is_drawn_moving_at_once_and_never_jumps():
    world = World(Yard, config=CONFIG)
    ann, network = join(world), world._simulation.network
    SlowLink(ann)
    drawn = [ann.predicted_position]
    for direction in [(1, 0), (0, 1), (-1, 0), (0, 0), (0, -1)]:
        ann.steer(*direction)
        for picture in range(20):
            network.run_until(network.now + 1 / 60)
            drawn.append(ann.predicted_position)
            moved = [new - old for old, new in zip(*drawn[-2:], strict=True)]
            if picture == 0 and any(direction):
                assert moved[0] * direction[0] + moved[1] * direction[1] > 0.01
    assert max(math.dist(*pair) for pair in pairwise(drawn)) <= SPEED / 60 + 1e-6


@pytest.mark.parametrize("seed", range(2))
def test_nothing_is_corrected_across_borders_and_along_walls(shards, seed):
    world = World(Yard, shards=shards, config=CONFIG)
    ann = join(world)
    link = SlowLink(ann, seed)
    roam(world, ann, 20, Random(seed))
    comes_to_rest_where_predicted(world, ann)
    assert max(link.corrections) == 0
    handoffs = sum(shard.stats.handoffs_out for shard in world._simulation.shards.values())
    assert (handoffs > 1) == (shards > 1)


def test_nothing_is_corrected_through_a_resume_or_a_deploy():
    world, random = World(Yard, shards=4, config=CONFIG), Random(1)
    simulation, ann = world._simulation, join(world)
    rollout = SimulatedPool(simulation, DesiredState(balance=False)).coordinator.rollout
    link = SlowLink(ann)
    roam(world, ann, 2, random)
    ann.disconnect()
    roam(world, ann, 0.6, random)
    ann.reconnect()
    roam(world, ann, 2, random)
    simulation.versions["new"] = simulation.code._replace(version="new")
    deploy = rollout.begin("key", "new", simulation.network.now)
    ann.steer(-1, 0.2)
    world.step(5)
    simulation.network.drive(COORDINATOR, rollout.confirm)
    world.step(1)
    simulation.store_process.paused_until = simulation.network.now + 0.7  # as if it loaded slowly
    roam(world, ann, 4, random)
    comes_to_rest_where_predicted(world, ann)
    assert (deploy.state, ann.resumes, max(link.corrections)) == ("done", 1, 0)
    assert deploy.pause > 0.6


def test_a_watcher_sees_the_same_walk_on_any_number_of_shards():
    def seen_on(shards):
        world = World(Yard, shards=shards, config=CONFIG)
        ann, bob, path = join(world), join(world, "bob", (52, 48)), []
        world.until(lambda: world.tick == 30)
        for direction in [(1, 0.1), (0, 1), (-1, -1), (1, -0.3)]:
            ann.steer(*direction)
            for _ in range(30):
                world.step()
                path.append((*bob.entities[ann.id].position, bob.entities[ann.id].facing))
        return [number for point in path for number in point]

    assert seen_on(4) == pytest.approx(seen_on(1), abs=2e-3)


def test_a_client_whose_steps_stop_arriving_stops_and_later_catches_up_but_no_more():
    world = World(Yard, config=CONFIG)
    ann, network = join(world, at=(2, 90)), world._simulation.network
    link, began = SlowLink(ann), network.now
    ann.steer(1, 0)
    world.run(1)
    lag = SPEED * (network.now - began) - (ann.me.position[0] - 2)
    link.held_until = network.now + 1
    world.run(0.6)
    assert ann.me.velocity == (0, 0)
    for _ in range(60):
        world.step()
        behind = SPEED * (network.now - began) - (ann.me.position[0] - 2)
        assert behind > 0
    assert behind < lag + 3.1 * SPEED / 20
    assert max(link.corrections) == 0


def send_steps(client, first, count, step=(1, 0, None)):
    """As a client of its own making would, whatever the protocol asks of it."""
    socket = client._client.socket
    data = encode(SteerMessage(first, STEP.pack(*step_of(*step)) * count))
    socket.drive_gateway(lambda now: socket.sessions.read(socket, data, now))


def test_sending_faster_gains_nothing_even_after_a_long_rest():
    world = World(Yard, config=CONFIG)
    ann = join(world, at=(2, 90))
    world.run(3)
    for tick in range(40):
        send_steps(ann, 1 + max(0, tick - 3), 64)
        world.step()
        assert ann.me.position[0] <= 2 + (tick + 1) * SPEED / 20 + 1e-3
    assert ann.me.position[0] > 2 + 37 * SPEED / 20


@pytest.mark.parametrize("meanwhile", ["clicked", "rooted", "slowed", "forbidden"])
def test_steps_that_are_held_back_make_up_only_for_ground_that_they_would_have_covered(meanwhile):
    world = World(Yard, config=CONFIG)
    ann = join(world, at=(2, 90))
    send_steps(ann, 1, 1)
    world.step(3)
    if meanwhile == "clicked":
        ann.move_to(99, 90)
    elif meanwhile == "forbidden":
        ann.call("do", method="allow_steering", arguments=[False])
    else:
        ann.call("set_speed", speed=SPEED / 10 if meanwhile == "slowed" else 0)
    world.run(1)
    ann.start("do", method="allow_steering", arguments=[None])
    ann.call("set_speed", speed=SPEED)
    start = ann.me.position[0]
    send_steps(ann, 2, 64)
    world.run(1)
    assert ann.me.position[0] - start == pytest.approx(SPEED, rel=0.25)


def test_a_turn_does_not_end_a_walk_for_the_steps_that_an_earlier_session_left():
    world = World(Yard, config=CONFIG)
    send_steps(join(world, at=(2, 90)), 1, 64)
    world.step(3)
    ann = join(world)
    ann.move_to(90, 90)
    world.step(3)
    ann.steer(0, 0, facing=2)
    world.run(0.5)
    assert ann.me.velocity == (SPEED, 0)


def test_steps_that_are_repeated_through_an_outage_stay_within_the_gateways_limit():
    world = World(Yard, config=CONFIG | {"world": CONFIG["world"] | {"tick_rate": 240}})
    ann, network = join(world), world._simulation.network
    SlowLink(ann)
    ann.steer(1, 0)
    world.run(0.3)
    world._simulation.store_process.paused_until = network.now + 3
    network.run_until(network.now + 4)
    assert (ann.connected, ann.resumes) == (True, 0)


def test_the_game_can_root_veto_and_teleport_and_the_client_follows(shards):
    world = World(Yard, shards=shards, config=CONFIG)
    ann = join(world, at=(10, 90))
    SlowLink(ann)
    ann.steer(1, 0)
    ann.call("set_speed", speed=0)
    rooted = ann.me.position
    ann.steer(1, 0, facing=2)
    world.run(1)
    assert ann.me.position == rooted == pytest.approx(ann.predicted_position, abs=1e-3)
    assert ann.me.facing == pytest.approx(2, abs=1e-3)

    ann.call("do", method="allow_steering", arguments=[False])
    ann.call("set_speed", speed=SPEED)
    ann.call("do", method="move_to", arguments=[10, 80])
    world.run(3)
    assert not ann.can_steer
    assert ann.me.position == (10, 80) == pytest.approx(ann.predicted_position, abs=1e-3)

    ann.call("do", method="allow_steering", arguments=[None])
    ann.call("do", method="teleport", arguments=[70, 10])
    world.run(1)
    assert ann.me.position == (pytest.approx(78, abs=3), 10)
    comes_to_rest_where_predicted(world, ann)


def test_a_step_ends_a_click_and_a_turn_does_not():
    world = World(Yard, config=CONFIG)
    ann = join(world, at=(10, 90))
    ann.move_to(30, 90)
    world.step(3)
    ann.steer(0, 0, facing=2)
    world.run(0.5)
    assert ann.me.velocity == (SPEED, 0)
    ann.steer(0, -1)
    world.run(0.5)
    assert ann.me.velocity == (0, -SPEED)
    comes_to_rest_where_predicted(world, ann)


def test_skipped_ticks_count_for_a_click_or_for_the_steps_that_end_it_and_not_for_both():
    world = World(Yard, config=CONFIG)
    ann, network = join(world, at=(2, 90)), world._simulation.network
    ann.move_to(90, 90)
    world.step(5)
    tick, x = ann.tick, ann.me.position[0]
    world._simulation.store_process.paused_until = network.now + 0.6
    world.step(2)
    ann.steer(1, 0)
    for _ in range(20):
        world.step()
        assert ann.me.position[0] <= x + (ann.tick - tick) * SPEED / 20 + 1e-3


def test_it_steers_out_of_a_wall_that_is_built_on_it():
    world = World(Yard, config=CONFIG)
    ann = join(world, at=(10.5, 90.5))
    ann.call("do", method="set_walls", arguments=[(8, 88), (13, 93)])
    world.step(5)
    ann.steer(1, 0)
    world.run(1.5)
    assert ann.me.position[0] > 15
    ann.steer(-1, 0)
    world.run(2)
    assert ann.me.position[0] == pytest.approx(13, abs=0.01)


def test_it_is_stored_about_once_a_second_and_a_crash_rewinds_no_more():
    world, stored = World(Yard, config=CONFIG), []
    ann = join(world, at=(2, 90))

    def note(process, envelope):
        if isinstance(commit := envelope.message, Commit):
            stored.extend([*commit.walkers, *commit.records])

    world._simulation.network.before_send = note
    for number in range(25):
        ann.steer(1, 0.2 * (-1) ** number)
        world.run(0.2)
    assert 4 <= len(stored) <= 7
    before = ann.me.position[0]
    world._simulation.start(region_address(0))
    world.step(3)
    assert before - SPEED <= ann.me.position[0] <= before + SPEED / 4
    comes_to_rest_where_predicted(world, ann)


def test_a_new_session_steers_on_and_a_version_1_client_watches():
    world = World(Yard, shards=4, config=CONFIG)
    join(world).steer(1, 0)
    old = world._simulation.connect("old", {"at": (45, 52)})
    old.core.version = 1
    old.core._login = ClientCore(name="old", options={"at": (45, 52)}, version=1).greeting
    world._simulation.resume(old)
    world.run(1)
    again = join(world)
    again.steer(0, -1)
    world.run(1)
    assert old.entities[again.id].velocity == again.me.velocity == (0, -SPEED)
    assert old.entities[again.id].position == again.me.position
    assert not old.core.prediction.is_allowed


@pytest.mark.parametrize("arguments", [(math.nan, 0), (0, math.inf), (1, 0, math.nan)])
def test_a_direction_that_is_not_finite_is_refused(arguments):
    with pytest.raises(ValueError, match="finite"):
        ClientCore(name="ann").steer(*arguments)
