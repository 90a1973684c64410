"""Instances take turns with their searches for paths, so a busy one holds no other back."""

import pytest

from tests.game.test_searches import GOAL, RUNNERS, WALL, one_search_a_tick  # noqa: F401
from worldshard import Entity, Game, Instance, server, terrain_of
from worldshard.testing import World

SIZE = {"width": 200, "height": 200}
CONFIG = {"world": SIZE, "maps": {"track": SIZE | {"instanced": True}}}


class Post(Entity):
    pass


class Racer(Entity):
    speed = 50.0
    way: str = server("")

    def on_spawn(self):
        self.after(1.5 - self.now, self.go)

    def go(self):
        if self.way == "follow":
            self.follow(self.nearest(Post))
        elif self.way == "patrol":
            self.patrol([GOAL, self.position])
        else:
            self.navigate_to(*GOAL)


class Track(Instance):
    map = "track"

    def on_spawn(self):
        way, count, walls = self.name.split()
        self.spawn(Post(at=GOAL))
        for number in range(int(count)):
            self.spawn(Racer(at=(90, 130 + number), way=way))
        if walls == "edited":
            self.set_walls((0, 0), (2, 2))


class Races(Game):
    @terrain_of("track")
    def track_walls(self, layer):
        return WALL


@pytest.mark.usefixtures("one_search_a_tick")
@pytest.mark.parametrize("walls", ["shared", "edited"])
@pytest.mark.parametrize(
    ("busy", "quiet"),
    [*((way, way) for way in ("navigate_to", "follow", "patrol")), ("follow", "patrol")],
)
def test_a_busy_instance_takes_turns_with_the_others(busy, quiet, walls):
    world = World(Races, config=CONFIG)
    names = f"{busy} {RUNNERS} {walls}", f"{quiet} 2 {walls}", f"{quiet} 3 {walls}"
    for name in names:
        world.spawn(Post(at=(1, 199), map="track", instance=name))

    def started():
        moved = [racer.instance for racer in world.all(Racer) if racer.position[0] != 90]
        return [moved.count(name) for name in names]

    world.until(lambda: any(started()), seconds=2)
    world.step(9)

    assert started()[1:] == [2, 3]
    assert 3 <= started()[0] <= 10
