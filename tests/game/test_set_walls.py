"""Walls that a game builds and takes down."""

import json
import math

import numpy as np
import pytest

from shard.machine import region_address
from shard.movement import walls
from worldshard import Entity, Game, Instance, Player, Terrain, message, server, terrain_of
from worldshard.testing import World

# A wall runs along x = 100 to 104, with a gap at its far end. Four regions meet at (100, 100).
CELLS = np.zeros((100, 100), bool)
CELLS[:90, 50:52] = True
FIELD = Terrain(CELLS, cell=2)
DOOR, GAP = ((100, 20), (104, 30)), ((100, 180), (104, 200))
HUT = (40, 40), (60, 48)


class Mason(Entity):
    speed = 20.0
    ended: str = server("")
    noted: list[tuple[int, bool]] = server([])

    @message
    def do(self, call: str) -> None:
        method, arguments, options = json.loads(call)
        getattr(self, method)(*arguments, **options)

    def build(self, area, blocked=True, times=1, fails=False):
        for _ in range(times):
            self.set_walls(*area, blocked=blocked)
        self.noted = [(round(self.now * 20), blocked)]
        if fails:
            raise KeyError("on purpose")

    def at_time(self, time, area, values):
        self.after(time - self.now, self.build_each, area, values)

    def build_each(self, area: list[list[float]], values: list[bool]):
        for blocked in values:
            self.set_walls(*area, blocked=blocked)

    def watch(self, x: float, y: float):
        if (is_free := self.terrain.is_free((x, y))) not in [free for _, free in self.noted[-1:]]:
            self.noted.append((round(self.now * 20), is_free))
        self.after(0.05, self.watch, x, y)

    def swing(self, blocked: bool = False):
        self.set_walls(*DOOR, blocked=blocked)
        self.after(0.05, self.swing, not blocked)

    def go_and_build(self, name):
        self.teleport(10, 10, map="crypt", instance=name)
        self.set_walls(*HUT)

    def shut_and_run(self):
        self.set_walls(*DOOR)
        self.move_to(120, 25, 50)

    def on_arrive(self):
        self.ended = "arrived"

    def on_blocked(self):
        self.ended = "blocked"


class Visitor(Mason, Player):
    pass


class Crypt(Instance):
    map = "crypt"

    def on_spawn(self):
        if self.name.startswith("open"):
            self.set_walls(*DOOR, blocked=False)


class Town(Game):
    def terrain(self, layer):
        return FIELD if layer < 2 else None

    @terrain_of("crypt")
    def crypt_walls(self, layer):
        return FIELD

    def new_player(self, login):
        return Visitor(at=(5, 5))


class Site(World):
    def __init__(self, shards=1):
        size = {"width": 200, "height": 200}
        maps = {"crypt": size | {"instanced": True}}
        super().__init__(Town, shards=shards, config={"world": size, "maps": maps})
        self.mason = self.spawn(Mason(at=(190, 190)))

    def do(self, entity, method, *arguments, **options):
        self.send(entity, Mason.do, json.dumps([method, arguments, options]))

    def build(self, area, blocked=True, by=None):
        self.do(by or self.mason, "build", area, blocked)
        self.step(3)

    def is_free(self, x, y, **where):
        probe = self.spawn(Mason(at=(x, y), **where))
        self.step(6)
        self.do(probe, "watch", x, y)
        return self.get(Mason, probe).noted[-1][1]

    def walk_to_the_end(self, entity):
        self.until(lambda: self.get(Mason, entity).ended, seconds=30)
        return self.get(Mason, entity).ended, self.get(Mason, entity).position

    def rows(self, table):
        return list(self._simulation.store.rows(table))

    def edited(self):
        regions = (shard.region for shard in self._simulation.shards.values())
        return [layer for region in regions for layer in region.walls._edited.values()]


@pytest.mark.parametrize("shards", [1, 4, 9])
def test_an_edit_takes_effect_everywhere_three_ticks_after_its_handler(shards):
    site = Site(shards)
    watchers = [site.spawn(Mason(at=at)) for at in [(5, 5), (195, 5), (5, 195), (195, 195)]]
    for watcher in watchers:
        site.do(watcher, "watch", 50, 44)

    site.build(HUT)

    [(tick, _)] = site.get(Mason, site.mason).noted
    assert [site.get(Mason, w).noted[1:] for w in watchers] == [[(tick + 3, False)]] * 4
    assert FIELD.is_free((50, 44))
    assert not any(shard.stats.late_walls for shard in site._simulation.shards.values())
    assert sum(shard.stats.wall_edits for shard in site._simulation.shards.values()) == 1


def test_an_edit_is_for_its_own_layer_and_is_undone_with_its_handler():
    site = Site()
    with pytest.raises(KeyError):
        site.do(site.mason, "build", DOOR, False, fails=True)
    site.build(HUT)

    assert not site.is_free(102, 25)
    assert (site.is_free(50, 44), site.is_free(50, 44, layer=1)) == (False, True)


@pytest.mark.parametrize("last", [True, False])
def test_within_a_tick_the_higher_id_wins_and_then_the_later_call(shards, last):
    site = Site(shards)
    low, high = sorted([site.mason, site.spawn(Mason(at=(5, 5)))])
    time = site.now + 0.52
    site.do(high, "at_time", time, HUT, [not last, last])
    site.do(low, "at_time", time, HUT, [last, last, not last])
    site.run(0.5)

    assert site.is_free(50, 44) != last


@pytest.mark.long
def test_edits_last_through_crashes_scaling_and_a_restart():
    site = Site(2)
    site.do(site.mason, "build", HUT)  # it is not in effect yet
    for region in site.regions:
        site.crash(region)
    site.build(DOOR, blocked=False)
    site.scale(4)
    places = [(5, 5), (195, 5), (5, 195), (195, 195)]

    def seen_from_everywhere(point):
        probes = [site.spawn(Mason(at=at)) for at in places]
        for probe in probes:
            site.do(probe, "watch", *point)
        return {site.get(Mason, probe).noted[-1][1] for probe in probes}

    assert seen_from_everywhere((50, 44)) == {False}
    site.upgrade(Town)
    assert seen_from_everywhere((102, 25)) == {True}


def test_a_door_that_swings_for_ever_keeps_a_few_edits():
    site = Site(2)
    site.do(site.mason, "swing")
    site.step(60)

    [(*_, edits)] = site.rows("walls")
    assert len(edits) < 100
    assert len(site.rows("group_links")) <= 4
    assert max(len(each) for layer in site.edited() for each in layer.blocks.values()) <= 4


def test_a_straight_walk_stops_at_a_new_wall_and_goes_on_through_a_door_that_opens(shards):
    site = Site(shards)
    stopped, let_in = site.spawn(Mason(at=(10, 44))), site.spawn(Mason(at=(70, 25)))
    site.do(stopped, "move_to", 90, 44)
    site.do(let_in, "move_to", 120, 25)

    site.build(HUT)
    site.build(DOOR, blocked=False)

    assert site.walk_to_the_end(stopped) == ("blocked", pytest.approx((40, 44), abs=0.01))
    assert site.walk_to_the_end(let_in) == ("arrived", (120, 25))


def test_a_path_takes_a_door_that_opens_and_ends_when_no_way_is_left():
    site = Site()
    walker = site.spawn(Mason(at=(80, 25)))
    site.do(walker, "navigate_to", 120, 25)
    began = site.now
    site.build(DOOR, blocked=False)
    assert site.walk_to_the_end(walker) == ("arrived", (120, 25))
    assert site.now - began < 3

    walker = site.spawn(Mason(at=(60, 25)))
    site.do(walker, "navigate_to", 120, 25)
    site.build(DOOR)
    site.run(1)
    assert site.get(Mason, walker).velocity[1] > 10
    site.build(GAP)  # far from the walker, and on a later leg
    site.step()
    assert site.get(Mason, walker).ended == "blocked"


def test_a_walk_that_a_change_does_not_concern_keeps_its_leg():
    site = Site()
    walker = site.spawn(Mason(at=(2, 2)))
    site.do(walker, "move_to", 90, 90, 1)
    region = site._simulation.shards[0].region
    leg = region.entities[walker].leg

    site.build(((10, 60), (20, 70)))

    assert region.entities[walker].leg == leg


def test_followers_patrols_and_wanderers_keep_out_of_a_new_wall(shards):
    site = Site(shards)
    post = site.spawn(Mason(at=(66, 44)))
    follower, guard, sheep = (site.spawn(Mason(at=(25, 44), speed=0)) for _ in range(3))
    site.do(follower, "follow", post)
    site.do(guard, "patrol", [(66, 44), (25, 44)])
    site.do(sheep, "wander", (20, 1), around=(45, 44))
    for entity in (follower, guard, sheep):
        site.do(entity, "__setattr__", "speed", 20.0)
    site.build(HUT)
    furthest = {}

    for _ in range(50):
        site.step()
        for entity in (follower, guard, sheep):
            x, y = site.get(Mason, entity).position
            assert not (40.01 < x < 59.99 and 40.01 < y < 47.99)
            furthest[entity] = max(furthest.get(entity, 0), x)

    assert min(furthest[follower], furthest[guard]) > 60
    assert furthest[sheep] <= 40


def test_a_follower_that_is_cut_off_goes_on_when_a_door_opens():
    site = Site()
    post, follower = site.spawn(Mason(at=(110, 25))), site.spawn(Mason(at=(94, 25)))
    site.build(GAP)
    site.do(follower, "follow", post)
    site.step(5)
    assert site.get(Mason, follower).position == (94, 25)

    site.build(DOOR, blocked=False)
    site.run(1)

    assert site.get(Mason, follower).position == pytest.approx((110, 25))


@pytest.mark.parametrize("way", ["wander", "patrol", "follow"])
@pytest.mark.parametrize("is_in_a_wall", [False, True], ids=["in a pen", "in a wall"])
def test_a_far_door_frees_one_that_was_walled_in(way, is_in_a_wall):
    site, pen = Site(), ((20, 40), (44, 44))
    post, sheep = site.spawn(Mason(at=(24, 60))), site.spawn(Mason(at=(22, 42)))
    site.build(((16, 36), (48, 48)))
    site.build(pen, blocked=is_in_a_wall)
    arguments = {"wander": [2], "patrol": [[(24, 60), (26, 60)]], "follow": [post]}[way]
    site.do(sheep, way, *arguments, **{"around": (24, 60)} if way == "wander" else {})
    site.step(10)
    assert site.get(Mason, sheep).position == (22, 42)

    site.build(((44, 40), (48, 44)), blocked=False)

    site.until(lambda: math.dist(site.get(Mason, sheep).position, (24, 60)) < 3, seconds=6)


def test_an_entity_inside_a_new_wall_stays_and_can_walk_out():
    site = Site()
    idle, west, east, follower, guard = (site.spawn(Mason(at=(50, 44))) for _ in range(5))
    post = site.spawn(Mason(at=(50, 30)))
    site.do(guard, "patrol", [(50, 44), (50, 60), (54, 60)], speed=1)
    site.build(HUT)

    site.do(west, "move_to", 20, 44)
    site.do(east, "navigate_to", 90, 44)
    site.do(follower, "follow", post)
    site.run(5)

    assert site.get(Mason, idle).position == (50, 44)
    assert site.walk_to_the_end(west) == ("arrived", (20, 44))
    assert site.walk_to_the_end(east) == ("arrived", (90, 44))
    assert site.get(Mason, follower).position == pytest.approx((50, 30))
    assert site.get(Mason, guard).position[1] > 48


def test_the_way_out_of_a_new_wall_crosses_none_of_the_terrains_own():
    site = Site()
    walker, stuck = site.spawn(Mason(at=(99, 60))), site.spawn(Mason(at=(102, 120)))
    site.build(((80, 50), (100, 70)))
    site.build(((104, 50), (106, 70)))

    site.do(walker, "move_to", 150, 60)
    site.do(stuck, "move_to", 150, 120)

    assert site.walk_to_the_end(walker)[1][0] < 100
    assert site.walk_to_the_end(stuck) == ("blocked", (102, 120))


def test_the_way_out_of_one_wall_does_not_lead_through_another():
    site = Site()
    walker = site.spawn(Mason(at=(36, 44)))
    site.build(((34, 42), (38, 46)))
    site.build(HUT)

    site.do(walker, "move_to", 70, 44)

    assert site.walk_to_the_end(walker)[1][0] == pytest.approx(40, abs=0.01)


def test_a_wall_around_a_walker_is_no_way_through_the_walls_that_it_touches():
    site = Site()
    site.build(HUT)
    site.build(((38, 42), (40, 46)))  # against the hut
    site.build(((96, 60), (106, 64)))  # across the terrain's own wall
    at_hut, at_wall = site.spawn(Mason(at=(39, 44))), site.spawn(Mason(at=(99, 62)))

    site.do(at_hut, "move_to", 70, 44, 50)
    site.do(at_wall, "move_to", 120, 62, 50)

    assert site.walk_to_the_end(at_hut)[1][0] == pytest.approx(40, abs=0.01)
    assert site.walk_to_the_end(at_wall)[1][0] == pytest.approx(100, abs=0.01)


def test_only_who_is_well_inside_a_shut_door_can_leave_on_its_far_side():
    site = Site()
    site.build(DOOR)
    at_face, inside = site.spawn(Mason(at=(100.003, 25))), site.spawn(Mason(at=(100.1, 25)))

    for walker in (at_face, inside):
        site.do(walker, "move_to", 106, 25, 50)

    assert site.walk_to_the_end(at_face) == ("blocked", pytest.approx((100, 25), abs=0.01))
    assert site.walk_to_the_end(inside) == ("arrived", (106, 25))


def test_a_walk_that_was_stored_before_a_wall_went_up_stops_at_it_after_a_crash():
    site = Site(2)
    site.build(DOOR, blocked=False)
    walker = site.spawn(Mason(at=(60, 25)))
    site.do(walker, "move_to", 120, 25)
    site.do(site.mason, "build", DOOR)

    site.crash(site.region_of(walker))

    assert site.walk_to_the_end(walker) == ("blocked", pytest.approx((100, 25), abs=0.01))


@pytest.mark.parametrize("fault", ["crash", "stall"])
def test_a_walk_does_not_coast_through_a_door_that_shut_on_a_tick_that_was_not_run(fault):
    site = Site()
    site.build(DOOR, blocked=False)
    walker = site.spawn(Mason(at=(88, 25)))
    site.do(walker, "shut_and_run")  # it would reach the door a tick too late
    network, address = site._simulation.network, region_address(0)

    if fault == "crash":
        site._simulation.kill(address)
        site.step(4)
        site.crash(0)
    else:
        network.processes[address].paused_until = network.now + 0.5
        site.step(10)

    assert site.walk_to_the_end(walker) == ("blocked", pytest.approx((100, 25), abs=0.01))


def test_an_instances_edits_are_its_own_move_with_it_and_go_when_it_closes(monkeypatch):
    monkeypatch.setattr(walls, "SWEEP_TICKS", 1)
    site = Site(2)
    assert not site.is_free(102, 25, map="crypt", instance="shut")
    assert not site.edited()
    assert site.is_free(102, 25, map="crypt", instance="open")
    site.do(site.mason, "go_and_build", "open")
    site.scale(5)

    assert not site.is_free(50, 44, map="crypt", instance="open")
    assert site.is_free(50, 44, map="crypt", instance="shut")
    assert site.is_free(50, 44)
    assert sum(layer.copy is not None for layer in site.edited()) == 1

    site.send(Crypt.named("open"), Crypt.close)
    site.step(3)
    assert (site.rows("walls"), site.rows("group_links"), site.edited()) == ([], [], [])
    assert site.is_free(50, 44, map="crypt", instance="open")


def test_a_region_works_out_no_cells_for_the_instances_of_others(monkeypatch):
    site, change, worked_out = Site(shards=4), walls._change, []
    monkeypatch.setattr(walls, "_change", lambda *a: worked_out.append(a) or change(*a))
    mason = site.spawn(Mason(at=(10, 10), map="crypt", instance="a"))
    site.step(6)
    for shard in site._simulation.shards.values():
        shard.region.layers._sweep_at = 0  # the region that spawned it forgets that layer

    site.build(HUT, by=mason)
    site.step()

    assert (len(site.edited()), len(worked_out)) == (4, 1)


def test_an_edit_on_the_way_into_an_instance_that_is_not_open_yet_counts(shards):
    site = Site(shards)

    site.do(site.mason, "go_and_build", "new")

    assert not site.is_free(50, 44, map="crypt", instance="new")


@pytest.mark.parametrize(
    ("layer", "area", "times", "error"),
    [
        (2, HUT, 1, "layer 2 of the map main has no terrain"),
        (0, ((0, 0), (math.inf, 5)), 1, "a finite point"),
        (0, ((0, math.nan), (5, 5)), 1, "a finite point"),
        (0, ((0, 0), (5, -(10**400))), 1, "a finite point"),
        (0, (3, 4), 1, "a finite point"),
        (0, ((300, 0), (310, 5)), 1, "outside the terrain"),
        (0, HUT, 1001, "1,000 times"),
        (0, ((0, 0), (200, 200)), 7, "65,536 cells"),
    ],
)
def test_a_bad_edit_gets_a_clear_error_and_changes_nothing(layer, area, times, error):
    site = Site()
    mason = site.spawn(Mason(at=(1, 1), layer=layer))

    with pytest.raises(ValueError, match=error):
        site.do(mason, "build", area, times=times)

    site.step(2)
    assert not site.rows("walls")
