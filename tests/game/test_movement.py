"""Walks, paths, velocities and pursuits, with walls and across borders."""

import math

import pytest

from shard.machine import region_address
from tests.game.workshop import PENNED, WALLED, Shop, Thing, Workshop, setting
from worldshard import Game, GameError, Service, formerly, message, server
from worldshard.testing import World


def track(world, entity, done):
    """Its position on each tick until `done`."""
    places = []
    world.until(lambda: places.append(world.get(Thing, entity).position) or done())
    return places


def test_a_walk_across_a_border_ends_in_one_arrival_unless_it_is_replaced(world):
    thing = world.spawn(Thing(at=(190, 100)))
    world.have(thing, lambda self: self.move_to(300, 100))
    world.have(thing, lambda self: self.move_to(230, 130))
    world.run(8)
    world.have(thing, lambda self: self.move_to(230, 130))
    world.have(thing, lambda self: self.move_to(100, 100))
    world.have(thing, Thing.stop)
    world.run(8)

    assert world.log(thing) == ["arrive 230 130"] * 2


def test_a_wall_stops_a_straight_walk_and_a_velocity_and_so_does_the_maps_edge(world):
    thing = world.spawn(Thing(at=(150, 100), layer=WALLED))
    for count, code in enumerate(
        [
            lambda self: self.move_to(300, 100),
            lambda self: self.move_to(300, 100),
            lambda self: self.set_velocity(-30, -30),
            lambda self: self.set_velocity(4000, 3000),
        ]
    ):
        world.have(thing, code)
        world.until(lambda count=count: len(world.log(thing)) > count)

    assert world.log(thing) == [f"blocked {at}" for at in ("200 100", "200 100", "100 0", "200 75")]


def test_a_path_goes_round_a_wall_at_full_speed_and_a_watcher_is_shown_each_turn(world):
    thing = world.spawn(Thing(at=(180, 250), layer=WALLED))
    ann = world.enter("ann", 10, 10, layer=WALLED)
    world.do(ann, lambda self: self.set_view(None, shape="all"))
    world.have(thing, lambda self: self.note(str(self.navigate_to(205, 100))))
    world.have(thing, lambda self: self.note(str(self.has_line_of_sight((230, 250)))))
    world.have(thing, lambda self: self.navigate_to(230, 250))
    places = []
    while len(world.log(thing)) < 3:
        places.append(world.get(Thing, thing).position)
        assert ann.entities[thing].position == pytest.approx(places[-1], abs=0.001)
        world.step()

    assert world.log(thing) == ["False", "False", "arrive 230 250"]
    assert not any(200 < x < 210 and y < 300 for x, y in places)
    steps = list(map(math.dist, places, places[1:]))
    assert max(steps) < 1.0001
    assert len(places) < 140


def test_a_path_is_taken_up_again_after_a_crash():
    world = Shop(4)
    thing = world.spawn(Thing(at=(180, 250), layer=WALLED))
    world.have(thing, lambda self: self.navigate_to(230, 250))
    for _ in range(4):
        world.run(1.3)
        world.crash(world.region_of(thing))
    world.run(5)

    assert world.log(thing) == ["arrive 230 250"]


def test_a_follower_keeps_its_distance_across_borders_and_through_a_crash(world):
    ann, dog = world.enter("ann", 190, 190), world.spawn(Thing(at=(180, 190), speed=25))
    world.have(dog, lambda self: self.follow(ann.id, distance=3))
    for corner in [(230, 190), (230, 230), (170, 230), (170, 170)]:
        ann.move_to(*corner)
        while ann.me.position != corner:
            assert math.dist(ann.me.position, ann.entities[dog].position) < 11
            world.step()
        world.crash(world.region_of(dog))
        world.step(25)

    assert math.dist(ann.me.position, ann.entities[dog].position) == pytest.approx(3, abs=0.01)
    assert ann.entities[dog].velocity == (0, 0)
    assert world.log(dog) == []


@pytest.mark.parametrize("ticks", range(30, 66, 5))
def test_a_crash_takes_a_follower_back_a_second_at_most_though_it_turns_on_every_tick(ticks):
    world = Shop(1)
    prey, dog = world.spawn(Thing(at=(100, 100))), world.spawn(Thing(at=(99, 100), speed=30))
    world.have(prey, lambda self: self.set_velocity(10, 0))
    world.have(dog, lambda self: self.follow(prey))
    world.step(ticks)
    x = world.get(Thing, dog).position[0]
    world.crash(0)

    assert world.get(Thing, dog).position[0] > x - 10


def test_a_follower_keeps_a_target_whose_region_starts_later_than_its_own():
    world = Shop(4)
    prey, dog = world.spawn(Thing(at=(210, 100))), world.spawn(Thing(at=(190, 100), speed=1))
    world.have(dog, lambda self: self.follow(prey))
    late, simulation = region_address(world.region_of(prey)), world._simulation
    simulation.kill(late)
    world.crash(world.region_of(dog))
    world.run(2)
    simulation.start(late)
    world.run(1)
    assert (world.log(dog), world.get(Thing, dog).following) == ([], prey)

    world.have(prey, Thing.destroy)
    world.step(6)
    assert world.log(dog) == ["lost"]


def test_a_follower_goes_round_a_wall(world):
    prey = world.spawn(Thing(at=(215, 285), layer=WALLED))
    dog = world.spawn(Thing(at=(195, 285), layer=WALLED))
    world.have(dog, lambda self: self.follow(prey))
    places = track(world, dog, lambda: world.get(Thing, dog).position == (215, 285))

    assert not any(200 < x < 210 and y < 300 for x, y in places)
    assert len(places) < 70


@pytest.mark.parametrize(
    "escape", [Thing.destroy, setting(layer=1), lambda self: self.teleport(240, 100)]
)
def test_a_follower_that_loses_its_target_stops_and_is_told_once(world, escape):
    prey, dog = world.spawn(Thing(at=(210, 100))), world.spawn(Thing(at=(190, 100), speed=1))
    world.have(dog, lambda self: self.follow(prey))
    world.have(prey, escape)
    world.run(1)

    assert world.log(dog) == ["lost"]
    assert (world.get(Thing, dog).following, world.get(Thing, dog).velocity) == (None, (0, 0))


def test_a_follower_that_teleports_goes_on_from_where_it_lands(world):
    prey, dog = world.spawn(Thing(at=(300, 300))), world.spawn(Thing(at=(10, 10)))
    world.have(dog, lambda self: self.teleport(290, 300) or self.follow(prey, 2))
    world.run(1)

    assert world.get(Thing, dog).position == (298, 300)


WALKS = {
    "move_to": lambda self, prey, speed: self.move_to(225, 100, speed),
    "navigate_to": lambda self, prey, speed: self.navigate_to(225, 100, speed),
    "follow": lambda self, prey, speed: self.follow(prey, speed=speed),
}


def pace(world, entity):
    before = world.get(Thing, entity).position
    world.step(10)
    return round(2 * math.dist(before, world.get(Thing, entity).position), 3)


@pytest.mark.parametrize("walk", WALKS.values(), ids=WALKS)
def test_a_walk_follows_the_speed_property_through_a_handoff_and_a_crash(world, walk):
    prey, thing = world.spawn(Thing(at=(225, 100))), world.spawn(Thing(at=(195, 100), speed=4))
    world.have(thing, lambda self: walk(self, prey, None))
    paces = [pace(world, thing)]
    for speed in (16, 0, 2, 0):
        world.have(thing, setting(speed=speed))
        paces.append(pace(world, thing))
    world.crash(world.region_of(thing))
    paces.append(pace(world, thing))
    assert (paces, world.log(thing)) == ([4, 16, 0, 2, 0, 0], [])

    world.have(thing, setting(speed=1000))
    assert world.get(Thing, thing).velocity == (50, 0)
    world.run(1)
    assert world.get(Thing, thing).position == (225, 100)
    assert world.log(thing) == ["arrive 225 100"] * (walk is not WALKS["follow"])


@pytest.mark.parametrize("walk", [*WALKS.values(), lambda self, _, v: self.set_velocity(v, 0)])
def test_a_walk_with_a_speed_of_its_own_keeps_it(world, walk):
    prey, thing = world.spawn(Thing(at=(225, 100))), world.spawn(Thing(at=(195, 100), speed=4))
    world.have(thing, lambda self: walk(self, prey, 4))
    world.have(thing, setting(speed=0))

    assert pace(world, thing) == 4


@pytest.mark.parametrize("walk", WALKS.values(), ids=WALKS)
def test_a_crash_does_not_lose_a_walk_that_a_message_ordered(world, walk):
    prey, thing = world.spawn(Thing(at=(225, 100))), world.spawn(Thing(at=(195, 100)))
    world.have(thing, lambda self: walk(self, prey, None))
    world.crash(world.region_of(thing))
    world.run(2)

    assert world.get(Thing, thing).position == (225, 100)


def test_a_path_keeps_its_corners_at_a_new_speed(world):
    thing = world.spawn(Thing(at=(180, 280), layer=WALLED))
    world.have(thing, lambda self: self.navigate_to(230, 280))
    places = []
    for speed in (40, 0, 10, 50):
        world.have(thing, setting(speed=speed))
        places += track(world, thing, lambda end=world.tick + 5: world.tick >= end)
    places += track(world, thing, lambda: world.log(thing))

    assert not any(200 < x < 210 and y < 300 for x, y in places)
    assert world.log(thing) == ["arrive 230 280"]


@pytest.mark.parametrize(
    ("first", "walk", "second", "end"),
    [
        (0, lambda self: self.move_to(230, 280), WALLED, "blocked 200 280"),
        (0, lambda self: self.set_velocity(20, 0), WALLED, "blocked 200 280"),
        (0, lambda self: self.navigate_to(230, 280), WALLED, "arrive 230 280"),
        (0, lambda self: self.navigate_to(205, 280), WALLED, "blocked 18"),
        (WALLED, lambda self: self.move_to(230, 280), 0, "arrive 230 280"),
        (WALLED, lambda self: self.set_velocity(50, 0), 0, "blocked 400 280"),
    ],
)
def test_a_walk_goes_on_among_the_walls_of_a_new_layer(world, first, walk, second, end):
    thing = world.spawn(Thing(at=(180, 280), layer=first))
    world.have(thing, walk)
    world.have(thing, setting(layer=second))
    world.until(lambda: world.log(thing))
    world.step(5)

    (line,) = world.log(thing)
    assert line.startswith(end)


def test_a_follower_with_no_way_is_told_once_and_goes_on_when_there_is_one(world):
    prey = world.spawn(Thing(at=(195, 200), layer=PENNED))
    dog = world.spawn(Thing(at=(175, 200), layer=PENNED))
    world.have(dog, lambda self: self.follow(prey, no_way=self.cut_off))
    world.have(prey, lambda self: self.move_to(190.05, 200))
    world.run(1)
    world.crash(world.region_of(dog))
    world.run(1)
    assert world.log(dog) == [f"no way to {prey}"]
    assert (world.get(Thing, dog).position, world.get(Thing, dog).following) == ((175, 200), prey)

    world.have(prey, lambda self: self.teleport(179.9, 200))
    world.run(1)
    assert world.get(Thing, dog).position == (179.9, 200)

    world.have(prey, lambda self: self.teleport(200, 200))
    world.step(3)
    assert world.log(dog) == [f"no way to {prey}"] * 2


def test_a_follower_sets_off_when_its_target_takes_the_smallest_step_out_of_a_wall(world):
    prey = world.spawn(Thing(at=(180.1, 200), layer=PENNED))
    dog = world.spawn(Thing(at=(150, 200), layer=PENNED))
    world.have(dog, lambda self: self.follow(prey))
    world.have(prey, lambda self: self.teleport(179.9, 200))
    world.run(2)

    assert world.get(Thing, dog).position == (179.9, 200)


def test_a_stored_no_way_method_cannot_be_dropped_and_can_be_renamed(world, monkeypatch):
    prey = world.spawn(Thing(at=(175, 200), layer=PENNED))
    dog = world.spawn(Thing(at=(170, 200), layer=PENNED))
    world.have(dog, lambda self: self.follow(prey, no_way=self.cut_off))
    monkeypatch.delattr(Thing, "cut_off")
    with pytest.raises(GameError, match='@formerly\\("cut_off"\\)'):
        world.upgrade(Workshop)

    @formerly("cut_off")
    def whine(self, target):
        self.note("whine")

    monkeypatch.setattr(Thing, "whine", whine, raising=False)
    world.upgrade(Workshop)
    world.have(prey, lambda self: self.teleport(195, 200))
    world.step(2)
    assert world.log(dog) == ["whine"]


def test_no_way_must_be_a_method_of_its_own_that_takes_the_target(world):
    dog = world.spawn(Thing(at=(10, 10)))
    for method, error in [(lambda self: print, "own entity"), (lambda self: self.stop, "one arg")]:
        with pytest.raises(TypeError, match=error):
            world.have(dog, lambda self, method=method: self.follow(1, no_way=method(self)))


@pytest.mark.parametrize(
    ("hide", "sense", "lost"),
    [
        (setting(stealth=1), setting(), True),
        (setting(seen=False), setting(detection=1), True),
        (setting(stealth=3), setting(detection=1), True),
        (setting(stealth=1), setting(detection=1), False),
        (setting(stealth=1, team=2), setting(team=2), False),
        (
            lambda s: s.join_group("pack") or setting(stealth=1)(s),
            lambda s: s.join_group("pack"),
            False,
        ),
        (lambda s: s.reveal_to(s.nearest(Thing)) or setting(stealth=1)(s), setting(), False),
    ],
)
def test_a_follower_loses_a_hidden_target_only_if_asked_to(world, hide, sense, lost):
    prey, dog = world.spawn(Thing(at=(210, 100))), world.spawn(Thing(at=(190, 100), speed=1))
    hound = world.spawn(Thing(at=(180, 100), speed=1))
    world.have(dog, lambda self: sense(self) or self.follow(prey, lose_hidden=True))
    world.have(hound, lambda self: self.follow(prey))
    world.have(prey, hide)
    world.run(1)

    assert (world.log(dog), world.log(hound)) == (["lost"] * lost, [])


def test_a_follower_whose_detection_wears_off_loses_its_target_and_is_not_led_to_it(world):
    prey = world.spawn(Thing(at=(210, 100), stealth=1))
    dog = world.spawn(Thing(at=(190, 100), speed=1, detection=1))
    world.have(dog, lambda self: self.follow(prey, lose_hidden=True))
    world.have(dog, setting(detection=0))
    world.have(prey, lambda self: self.teleport(190, 120))
    world.run(1)

    assert (world.log(dog), world.get(Thing, dog).position[1]) == (["lost"], 100)


class Weather(Service):
    speed: str = server("calm")

    @message
    def storm(self):
        self.speed = "gale"


class Sky(Game):
    pass


def test_a_service_can_have_a_speed_that_has_nothing_to_do_with_walking():
    world = World(Sky)
    world.send(Weather.named(), Weather.storm)

    assert world.get(Weather, Weather.named()).speed == "gale"
