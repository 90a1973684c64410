"""Many searches for paths at once are spread over ticks, and all get their turn."""

import numpy as np
import pytest

from shard.movement import searches
from shard.movement.searches import Searcher, Searches
from worldshard import Entity, Game, Player, Terrain, server
from worldshard.testing import World

_cells = np.zeros((100, 100), bool)
_cells[:90, 50] = True
WALL = Terrain(_cells, cell=2)
GOAL, RUNNERS = (110, 150), 30


class Runner(Entity):
    speed = 50.0
    follows: bool = server(False)
    said: bool | None = server(None)

    def on_spawn(self):
        self.after(1 - self.now, self.go)

    def go(self):
        if self.follows:
            self.follow(self.nearest(Post))
        else:
            self.said = self.navigate_to(*GOAL)


class Post(Entity):
    pass


class Hero(Player):
    def on_move(self, x, y):
        self.navigate_to(x, y)


class Race(Game):
    follows: bool = False

    def terrain(self, layer):
        return WALL

    def populate(self):
        self.spawn(Post(at=GOAL))
        for number in range(RUNNERS):
            self.spawn(Runner(at=(90, 130 + number), follows=self.follows))

    def new_player(self, login):
        return Hero(at=(90, 120))


@pytest.fixture
def one_search_a_tick(monkeypatch):
    """Each kind of searcher gets one unit of work a tick, and any search is charged as one."""
    charge = Searches.charge
    monkeypatch.setattr(searches, "WORK_PER_SECOND", 1 / (searches.RESERVED * 0.05))
    monkeypatch.setattr(searches, "SHARED", searches.RESERVED)
    monkeypatch.setattr(Searches, "charge", lambda self, who, work: charge(self, who, work > 0))


def race(shards, follows):
    config = {"world": {"width": 200, "height": 200}, "game": {"follows": follows}}
    return World(Race, shards=shards, config=config)


def delayed(world):
    return sum(shard.stats.delayed_searches for shard in world._simulation.shards.values())


def under_way(world):
    return sum(runner.position[0] != 90 for runner in world.all(Runner))


@pytest.mark.parametrize("follows", [False, True], ids=["navigate_to", "follow"])
def test_within_the_budget_all_set_off_at_once(shards, follows):
    world = race(shards, follows)
    world.until(lambda: under_way(world))

    assert (under_way(world), delayed(world)) == (RUNNERS, 0)


@pytest.mark.usefixtures("one_search_a_tick")
@pytest.mark.parametrize("follows", [False, True], ids=["navigate_to", "follow"])
def test_past_the_budget_they_take_turns_and_all_arrive_even_after_a_crash(shards, follows):
    world = race(shards, follows)
    world.until(lambda: under_way(world), seconds=2)
    world.step(4)
    assert (under_way(world), delayed(world)) == (5, 29 + 28 + 27 + 26 + 25)

    world.crash(world.region_of(world.all(Runner)[-1].id))
    world.until(lambda: {runner.position for runner in world.all(Runner)} == {GOAL}, seconds=20)
    assert {runner.said for runner in world.all(Runner)} == {None if follows else True}


@pytest.mark.usefixtures("one_search_a_tick")
def test_players_do_not_queue_behind_others_and_keep_their_place_when_they_ask_again(shards):
    world = race(shards, follows=False)
    players = [world.join(name) for name in "abc"]
    world.until(lambda: under_way(world))
    for _ in range(8):
        for player in players:
            player.move_to(*GOAL)
        world.step()

    assert all(player.me.position != (90, 120) for player in players)
    assert under_way(world) < RUNNERS


@pytest.mark.parametrize("cost", [100, 5_000, 37_000])
def test_searches_keep_to_their_share_overdraw_a_tick_once_at_most_and_starve_nobody(cost):
    budget, ticks = Searches(0.05), []
    for _ in range(400):
        budget.begin_tick()
        ticks.append(dict.fromkeys(Searcher, 0))
        for searcher in Searcher:
            while budget.work_left(searcher) > 0:
                budget.charge(searcher, cost)
                ticks[-1][searcher] += cost

    totals = [sum(tick.values()) for tick in ticks]
    assert max(totals) < 25_000 + cost
    assert 0.39 < sum(totals) / 400 / 50_000 < 0.41
    assert min(sum(tick[searcher] for tick in ticks) for searcher in Searcher) > 0.04 * 400 * 50_000
