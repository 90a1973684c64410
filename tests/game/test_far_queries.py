"""Queries reach as far as the entity's own view, on the same ticks on any number of shards."""

import math
from random import Random

import pytest

from tests.game.workshop import Shop, Thing, script

REACH, ORDINARY = 150, 35


class Range:
    """Posts all over the map, and a scout that notes on each tick what its queries find."""

    def __init__(self, shards, at):
        self.world, random = Shop(shards), Random(3)
        places = [(random.uniform(0, 400), random.uniform(0, 400)) for _ in range(150)]
        self.scout = self.world.spawn(Thing(at=at))
        self.world.have(self.scout, lambda me: [me.spawn(Thing(at=p)) for p in places] and None)
        self.world.step(4)
        self.posts = {e.id: e.position for e in self.world.all(Thing) if e.id != self.scout}
        self.scans, self.jumps = [], []
        self._scan = script(self.scan)

    def start(self, me):
        me.set_view(REACH, REACH)
        self.scan(me)

    def scan(self, me):
        x, y = me.position
        box = me.in_rectangle(Thing, (x + 20, y - REACH), (x + REACH, y + REACH))
        near = me.nearby(Thing, REACH)
        found = {post for post in self.posts if me.find(Thing, post)}
        self.scans.append((me.position, [e.id for e in near], {e.id for e in box}, found))
        if self.jumps:
            me.teleport(*self.jumps.pop())
        me.after(0.05, me.run, self._scan)

    def within(self, centre, reach):
        near = [post for post, at in self.posts.items() if math.dist(at, centre) <= reach]
        near.sort(key=lambda post: math.dist(self.posts[post], centre))
        offsets = {post: (x - centre[0], y - centre[1]) for post, (x, y) in self.posts.items()}
        box = {post for post, (dx, dy) in offsets.items() if 20 <= dx <= reach >= abs(dy)}
        return centre, near, box, set(near)

    def reaches(self):
        """For each scan, the reach that explains all that it found, or None."""
        return [
            next(
                (reach for reach in (REACH, ORDINARY) if scan == self.within(scan[0], reach)), None
            )
            for scan in self.scans
        ]


@pytest.mark.parametrize("shards", [1, 4, 9])
def test_a_far_query_finds_everyone_on_every_tick_of_a_walk_across_borders(shards):
    scouting = Range(shards, (120, 125))
    scouting.world.have(scouting.scout, lambda me: (scouting.start(me), me.move_to(210, 207, 50)))
    scouting.world.step(52)

    assert scouting.scans[-1][0] == (210, 207)
    assert scouting.reaches() == [ORDINARY] * 2 + [REACH] * (len(scouting.scans) - 2)


@pytest.mark.parametrize("shards", [1, 9])
@pytest.mark.parametrize("to", [(60, 60), (330, 300)])
def test_it_has_the_ordinary_reach_on_the_tick_on_which_a_teleport_lands(shards, to):
    scouting = Range(shards, (50, 50))
    scouting.world.have(scouting.scout, scouting.start)
    scouting.world.step(3)
    scouting.jumps.append(to)
    scouting.world.step(8)

    landing = [scan[0] for scan in scouting.scans].index(to)
    assert scouting.reaches()[landing - 1 : landing + 3] == [REACH, ORDINARY, REACH, REACH]


@pytest.mark.long
@pytest.mark.parametrize("shards", [2, 5])
def test_it_keeps_its_reach_while_borders_move(shards):
    scouting = Range(4, (230, 170))
    scouting.world.have(scouting.scout, scouting.start)
    scouting.world.scale(shards)
    scouting.world.step(5)

    assert set(scouting.reaches()[2:]) == {REACH}


def test_the_default_radius_stays_and_one_past_the_view_is_refused(world):
    tower, far = world.spawn(Thing(at=(100, 100))), world.spawn(Thing(at=(240, 100)))
    world.have(tower, lambda me: me.set_view(140, REACH))
    world.step(2)

    def ask(me):
        assert me.nearby(Thing) == []
        assert me.nearest(Thing, REACH).id == far
        with pytest.raises(ValueError, match="its entity's leave radius, 150, not 151"):
            me.nearby(Thing, 151)
        me.clear_view()
        with pytest.raises(ValueError, match="the world's leave radius, 35, not 36"):
            me.nearest(Thing, 36)
        me.note("asked")

    world.have(tower, ask)
    assert world.log(tower) == ["asked"]


def test_a_view_of_everything_finds_everyone_once_its_ghosts_have_come(world):
    world.spawn(Thing(at=(390, 390)))
    beacon = world.spawn(Thing(at=(10, 10)))
    world.have(beacon, lambda me: (me.set_view(shape="all"), count(me)))
    world.step(2)
    world.have(beacon, count)

    assert world.log(beacon) == ["0", "1"]


def count(me):
    me.note(str(len(me.nearby(Thing, math.inf))))


def test_a_follower_keeps_a_target_that_is_within_its_own_view(world):
    hound, prey = world.spawn(Thing(at=(180, 100))), world.spawn(Thing(at=(290, 100)))
    world.have(hound, lambda me: (me.set_view(REACH), me.follow(prey, 2, speed=50)))
    world.run(2.5)

    assert world.get(Thing, hound).position == pytest.approx((288, 100))
    assert world.log(hound) == []
