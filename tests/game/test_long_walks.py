"""A walk too long for one search is planned a stretch at a time, and still arrives."""

import numpy as np
import pytest

from shard.movement import searches
from tests.shard.terrain import maps
from worldshard import Entity, Game, Terrain, server
from worldshard.testing import World

_cells = maps.maze(300, 24, seed=1)
MAZE = Terrain(_cells)
START, GOAL = (5.5, 5.5), (290.5, 290.5)


class Runner(Entity):
    speed = 100.0
    arrivals: int = server(0)

    def on_spawn(self):
        self.after(1 - self.now, self.go)

    def go(self):
        self.navigate_to(*GOAL)

    def on_arrive(self):
        self.arrivals += 1


class Labyrinth(Game):
    def terrain(self, layer):
        return MAZE

    def populate(self):
        self.spawn(Runner(at=START))


@pytest.mark.parametrize("crash", [False, True])
def test_a_walk_in_stretches_keeps_to_the_walls_and_arrives_once(shards, monkeypatch, crash):
    monkeypatch.setattr("shard.terrain.paths.SHORT_HORIZON", np.int64(2000))
    whole, stretch = MAZE.find_path(START, GOAL), MAZE._find_path(START, GOAL, np.int64(2000))
    assert maps.length(START, stretch) < maps.length(START, whole) / 4
    config = {"world": {"width": 300, "height": 300, "max_speed": 100}}
    world, places = World(Labyrinth, shards=shards, config=config), []

    def has_arrived():
        (runner,) = world.all(Runner)
        places.append(runner.position)
        if crash and len(places) == 80:
            world.crash(world.region_of(runner.id))
        return runner.arrivals

    world.until(has_arrived, seconds=60)
    world.step(3)

    assert (places[-1], world.all(Runner)[0].arrivals) == (GOAL, 1)
    assert all(map(MAZE.is_free, places))
    # Not through a wall, and with no pause between the stretches.
    assert crash or 0.97 < (len(places) - 20) * 5 / maps.length(START, whole) < 1.1


def test_a_way_of_many_corners_is_held_a_few_at_a_time_and_walked_to_its_end(shards, monkeypatch):
    monkeypatch.setattr(searches, "MAX_CORNERS", 3)
    assert len(MAZE.find_path(START, GOAL)) > 12
    config = {"world": {"width": 300, "height": 300, "max_speed": 100}}
    world, held = World(Labyrinth, shards=shards, config=config), set()

    def has_arrived():
        (runner,) = world.all(Runner)
        held.add(
            len(runner._current_transaction.course.waypoints)
            if runner._current_transaction.course
            else 0
        )
        return runner.arrivals

    world.until(has_arrived, seconds=60)

    assert (world.all(Runner)[0].position, max(held)) == (GOAL, 3)
