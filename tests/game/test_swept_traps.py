"""A trap is sprung by whatever passes through it between two ticks. Borders meet at (200, 200)."""

from __future__ import annotations

import pytest

from shard.machine import region_address
from tests.game.overloaded import Clock
from tests.game.workshop import WALLED, Avatar, Shop, Thing, Workshop, script
from worldshard import Terrain, server
from worldshard.testing import World


class Mine(Thing):
    radius: float = server(0.3)
    first: int = server(-1)
    """The number of a script to run as it spawns."""

    def on_spawn(self):
        if self.radius:
            self.set_trap(self.radius, self.touched, self.cleared)
        if self.first >= 0:
            self.run(self.first)

    def touched(self, other: Thing):
        self.note(f"enter {other.tags[0]}")

    def greet(self, other: Avatar):
        self.note("hello")

    def cleared(self, other: Thing):
        self.note("leave")

    def on_arrive(self):
        pass

    def on_blocked(self):
        pass


HITS = []


class Bolt(Mine):
    """It ends at its first hit, or at a wall."""

    def touched(self, other: Thing):
        HITS.append(other.tags[0])
        self.destroy()

    def on_blocked(self):
        self.destroy()


class Field(Shop):
    def __init__(self, shards, clock=None, **config):
        config |= {"world": {"width": 400, "height": 400}}
        World.__init__(self, Fields, shards=shards, config=config, clock=clock)
        HITS.clear()

    def put(self, name, x, y, radius=0.0, **props):
        return self.spawn(Mine(at=(x, y), tags=[name], radius=radius, **props))

    def together(self, scripts):
        """Have several entities each run a script on the same tick."""
        due = self.now + 0.2 * len(scripts)
        for entity, code in scripts.items():
            number = script(code)
            self.have(entity, lambda me, number=number: me.after(due - me.now, me.run, number))
        self.run(due - self.now)

    def fire(self, kind, at, to, radius, **props):
        """Spawn one from the region of `at`, which flies from its first tick."""
        gun, first = self.put("gun", *at, layer=9), script(lambda me: me.move_to(*to, 50))
        shot = kind(at=at, tags=["shot"], radius=radius, first=first, **props)
        self.have(gun, lambda me: me.spawn(shot))


FENCED = 7
"""A layer with a fence from x = 200 to 201, and from y = 0 to 10."""
FENCE = Terrain([[x == 200 and y < 10 for x in range(210)] for y in range(20)], cell=1)


class Fields(Workshop):
    def terrain(self, layer):
        return FENCE if layer == FENCED else super().terrain(layer)


@pytest.fixture
def field(shards):
    return Field(shards)


@pytest.mark.parametrize("moving", ["trap", "target"])
def test_each_pass_enters_and_leaves_once_whichever_moves_and_wherever_the_border_is(field, moving):
    flies = moving == "trap"
    places = [190 + 0.25 * number for number in range(0, 90, 7)]  # some end a tick on the circle
    posts = [field.put(f"{x}", x, 100, radius=0.0 if flies else 0.5) for x in places]
    runner = field.put("runner", 185, 100, radius=0.5 if flies else 0.0)
    field.have(runner, lambda me: me.move_to(220, 100, 50))
    field.run(1)

    if flies:
        assert [line for line in field.log(runner) if line != "leave"] == [
            f"enter {x}" for x in places
        ]
        assert field.log(runner).count("leave") == len(places)
    else:
        assert [field.log(post) for post in posts] == [["enter runner", "leave"]] * len(posts)
    assert sum(shard.stats.trap_passes for shard in field._simulation.shards.values()) > 5


def test_two_that_move_must_be_at_the_crossing_at_the_same_moment(field):
    mine = field.put("mine", 198.75, 199, radius=0.3)
    timely, early = field.put("timely", 200, 200.25), field.put("early", 201, 199.5)
    field.together(
        {
            mine: lambda me: me.move_to(210, 199, 50),
            timely: lambda me: me.move_to(200, 190, 50),
            early: lambda me: me.move_to(201, 190, 50),
        }
    )
    field.step(6)

    assert field.log(mine) == ["enter timely", "leave"]


@pytest.mark.parametrize("x", [199.5, 200.5])
def test_a_short_teleport_across_a_trap_does_not_spring_it(field, x):
    mine, blinker = field.put("mine", x, 100, 0.3), field.put("blinker", x - 1, 100, 0.3)
    for to in (x + 1, x - 1):
        field.have(blinker, lambda me, to=to: me.teleport(to, 100))
        field.step(2)

    assert field.log(mine) == field.log(blinker) == []


def test_a_path_goes_round_each_corner_that_it_turns_within_a_tick(field):
    """The whole way round the end of the fence takes a tick and a half at the higher speed."""
    runner = field.put("runner", 199.5, 9.2, layer=FENCED)
    spots = [(199.1 + 0.4 * column, 9 + 0.4 * line) for column in range(8) for line in range(5)]
    mines = [Mine(at=spot, tags=["mine"], radius=0.17, layer=FENCED) for spot in spots]
    field.have(runner, lambda me: [me.spawn(mine) for mine in mines] and None)
    field.step(2)
    for speed, goal in (4, 201.5), (50, 199.5):
        field.have(runner, lambda me, speed=speed, x=goal: me.navigate_to(x, 9.2, speed))
        field.run(5 / speed + 0.1)

    logs = {mine.position: list(mine.log) for mine in field.all(Mine) if mine.id != runner}
    assert {len(log) for log in logs.values()} == {0, 4}
    assert sum(map(bool, logs.values())) > 3
    assert not any(log for (x, y), log in logs.items() if 200.2 < x < 200.8 and y < 9.8)


def test_a_bolt_hits_the_first_along_its_way_whatever_the_ids(field):
    for name, x in ("third", 201.2), ("first", 199.9), ("second", 200.6):
        field.put(name, x, 100)
    field.fire(Bolt, (199, 100), (250, 100), 0.3)
    field.step(4)

    assert HITS == ["first"]


def test_a_bolt_that_spawns_among_several_hits_the_nearest_though_it_flies_away(field):
    for name, x in ("further", 198.2), ("nearer", 198.6):
        field.put(name, x, 100)
    field.fire(Bolt, (199, 100), (250, 100), 1.0)
    field.step(4)

    assert HITS == ["nearer"]


def test_a_bolt_that_meets_a_wall_on_its_first_tick_hits_what_stands_before_the_wall(field):
    field.put("behind", 200.5, 100, layer=WALLED)
    field.put("other layer", 198.7, 100)
    field.put("before", 199.2, 100, layer=WALLED)
    field.fire(Bolt, (198, 100), (250, 100), 0.2, layer=WALLED)
    field.step(4)

    assert HITS == ["before"]


def test_one_whose_whole_flight_is_in_its_first_tick_springs_a_trap_across_the_border(field):
    mine = field.put("mine", 200.5, 100, 0.3)
    field.fire(Mine, (199.5, 100), (201.5, 100), 0.0)
    field.step(4)

    assert field.log(mine) == ["enter shot", "leave"]


def test_a_pass_counts_only_where_the_rooms_see_each_other(shards, tmp_path):
    (tmp_path / "rooms.toml").write_text('[[room]]\nname = "west"\nrectangle = [0, 0, 200, 400]\n')
    field = Field(shards, view={"rooms": str(tmp_path / "rooms.toml")})
    leaving, walled_off = field.put("mine", 199, 100, 0.3), field.put("mine", 200.2, 150, 0.6)
    door, wall = field.put("door", 198, 100), field.put("wall", 199.8, 149)
    field.have(door, lambda me: me.move_to(210, 100, 50))
    field.have(wall, lambda me: me.move_to(199.8, 160, 50))
    field.step(4)

    assert field.log(leaving) == ["enter door", "leave"]
    assert field.log(walled_off) == []


def test_a_player_that_steers_springs_each_trap_on_its_way(shards):
    field = Field(shards, movement={"direct": True})
    mines = [field.put("mine", 193 + 1.7 * number, 100, 0.1) for number in range(10)]
    ann = field.enter("ann", 190, 100)
    for mine in mines:
        field.have(mine, lambda me: me.set_trap(0.1, me.greet))
    ann.steer(1, 0)
    field.run(1.5)

    assert [field.log(mine) for mine in mines] == [["hello"]] * 10


@pytest.mark.parametrize("ticks", [2, 5])
def test_a_bolt_whose_region_skips_ticks_hits_before_a_wall_ends_it(ticks):
    field = Field(1)
    field.put("target", 198.9, 100, layer=WALLED)
    field.fire(Bolt, (190, 100), (250, 100), 0.2, layer=WALLED)
    network = field._simulation.network
    network.processes[region_address(0)].paused_until = network.now + ticks / 20 + 0.08
    field.step(12)

    assert field._simulation.shards[0].stats.skipped_ticks >= ticks
    assert HITS == ["target"]


def test_nobody_walks_through_a_trap_behind_it_after_an_outage():
    field = Field(1)
    behind, runner = field.put("mine", 101, 100, 0.3), field.put("runner", 100, 100)
    field.have(runner, lambda me: me.move_to(150, 100, 20))
    field.step(3)
    network = field._simulation.network
    network.processes[region_address(0)].paused_until = network.now + 1.5
    field.run(2)

    assert field.log(behind) == ["enter runner", "leave"]


class SlowMine(Mine):
    def touched(self, other: Thing):
        Clock.now += 0.2
        super().touched(other)


def test_passes_wait_their_turn_past_the_budget_though_those_that_passed_are_gone(shards):
    field = Field(shards, clock=Clock.read)
    mine = field.spawn(SlowMine(at=(199, 100), tags=["mine"]))
    runners = [field.put(f"{n}", 201 + 0.4 * n, 100) for n in range(9)]
    end = script(Mine.destroy)

    def dash(me):
        me.move_to(180, 100, 50)
        me.after(0.2, me.run, end)

    field.together(dict.fromkeys(runners, dash))
    field.run(3)

    assert field.log(mine) == [line for n in range(9) for line in (f"enter {n}", "leave")]
