"""Tables through crashes, moves, upgrades and destruction."""

from typing import TypedDict

import pytest

from cluster.store import statements as sql
from shard.entities import table_rows
from shard.machine import region_address
from shard.runtime import table_loading, table_writes
from tests.game.market import MarketWorld, Scripted, game_of
from worldshard import GameError, Table, server, table

ROWS = {f"p{n}": n * 7 % 100 for n in range(1000)}


@pytest.fixture(autouse=True)
def small_slices(monkeypatch):
    monkeypatch.setattr(table_loading, "ROWS_PER_TICK", 50)
    monkeypatch.setattr(table_rows, "SMALL", 100)
    monkeypatch.setattr(table_writes, "SMALL", 100)


def filled(**options):
    world = MarketWorld(**options)
    world.do(lambda m: m.scores.update(ROWS))
    return world


def start_loading(world, ticks=5):
    """Crash the market's region, and step until its successor is part of the way through."""
    world._simulation.start(region_address(home := world.home()))
    world.step(ticks)
    stats = world._simulation.shards[home].stats
    assert 0 < stats.table_rows < len(ROWS)
    return stats


def test_while_a_table_loads_only_its_service_waits_and_its_mail_stays_in_order():
    world = filled()
    world.do(lambda m: m.scores.update(ann=1), "small")
    stats = start_loading(world)
    for n in range(2):
        world.post(lambda m, n=n: m.ring(f"letter {n}"))

    assert world.do(lambda m: dict(m.scores), "small") == {"ann": 1}
    assert stats.loading_services == 1
    assert world.inspect(world.copy().id)["loading"] is True
    with pytest.raises(RuntimeError, match="still loading"):
        len(world.copy().scores)

    assert world.do(lambda m: dict(m.scores)) == ROWS
    assert world.copy().log == ["letter 0 at 1000 rows", "letter 1 at 1000 rows"]
    assert (stats.loading_services, stats.table_rows, stats.table_writes) == (0, 1001, 0)


def test_a_call_from_outside_waits_for_the_load():
    world = filled()
    start_loading(world)

    assert world.call("Market:", "ring_and_read") == ["call at 1000 rows"]


def test_timers_that_come_due_in_a_load_fire_once_after_it_even_through_another_crash():
    world = filled()
    world.do(lambda m: (m.after(0.4, m.ring, text="once"), m.every(5.0, m.ring, text="again")))
    start_loading(world)
    world.run(4.2)
    for _ in range(3):
        start_loading(world, ticks=10)
    assert world.copy().log == ["once at 1000 rows"]

    world.run(2)

    assert world.copy().log == ["once at 1000 rows", "again at 1000 rows"]


def test_a_region_retires_without_waiting_for_its_load(monkeypatch):
    monkeypatch.setattr(table_loading, "ROWS_PER_TICK", 5)
    monkeypatch.setattr(table_loading, "_ROWS_PER_STEP", 5)
    world = MarketWorld(shards=2)
    names = [str(n) for n in range(4)]
    for name in names:
        world.do(lambda m: m.scores.update(ROWS), name)
    assert {world.home(name) for name in names} == set(world.regions)
    for region in world.regions:
        world._simulation.start(region_address(region))
    world.step(5)
    for name in names:
        world.post(lambda m: m.ring("sent early"), name)
    ticks, loading = world.tick, world._simulation.shards.copy()

    world.scale(1)

    [retired] = (shard for number, shard in loading.items() if number not in world.regions)
    assert retired.stats.loading_services > 0
    assert world.tick > ticks + len(ROWS) // 5
    world.step(2)
    assert [world.copy(name).log for name in names] == [["sent early at 1000 rows"]] * 4


def test_a_load_leaves_off_when_its_share_of_the_tick_is_spent(monkeypatch):
    monkeypatch.setattr(table_loading, "ROWS_PER_TICK", 1000)
    world = filled()

    def slowly(points):
        if world._simulation.network.running:  # and not in the check before the upgrade
            world._simulation.charge(0.0002)
        return points + 1

    class Market(Scripted):
        scores: Table[str, int] = table(migrations=[slowly])

    world.become(Market)

    assert world._simulation.shards[0].stats.skipped_ticks == 0
    assert world.copy().scores == {name: points + 1 for name, points in ROWS.items()}


@pytest.mark.parametrize("ending", ["clear", "destroy"])
def test_dropped_rows_leave_the_store_in_steps_and_never_come_back(ending):
    world = MarketWorld()
    world.do(lambda m: m.scores.update({str(n): n for n in range(4 * sql.SWEPT_ROWS)}))
    world.do(lambda m: m.scores.clear() if ending == "clear" else m.destroy())
    assert 0 < len(world.stored()) < 4 * sql.SWEPT_ROWS

    world.do(lambda m: m.scores.update({"1": -1}))
    assert world._simulation.shards[0].stats.table_rows == 1
    world.crash(0)

    assert world.copy().scores == {"1": -1}
    world.until(lambda: len(world.stored()) == 1 and not world.stored("dropped_tables"), seconds=1)


class Score(TypedDict):
    points: int
    wins: int


def with_wins(points):
    return {"points": points, "wins": 0}


def market_with(**tables):
    members = {name: declared for name, (_, declared) in tables.items()}
    hints = {name: hint for name, (hint, _) in tables.items()}
    return type("Market", (Scripted,), members | {"__annotations__": hints})


def test_rows_are_migrated_once_under_a_new_name_and_order(monkeypatch):
    monkeypatch.setattr(table_loading, "REWRITES_PER_TICK", 50)
    world = filled()
    migrated = []
    migrations = [lambda points: migrated.append(points) or with_wins(points)]
    ladder = table(order_by="points", formerly="scores", migrations=migrations)

    world.become(market_with(ladder=(Table[str, Score], ladder)))
    world.crash(0)

    expected = sorted(ROWS.items(), key=lambda item: item[::-1])
    assert [*world.copy().ladder.items()] == [(name, with_wins(n)) for name, n in expected]
    assert sorted(migrated) == sorted(3 * [*ROWS.values()])  # two checks, and the first load
    with pytest.raises(GameError, match="stored by newer code, in which the table had 1"):
        world.become(market_with(ladder=(Table[str, Score], table())))


@pytest.mark.parametrize(
    ("hint", "declared", "says"),
    [
        (Table[str, Score], table(), "the row 'p0' of Market.scores does not fit .* migrations"),
        (Table[int, int], table(), "the row 'p0' of Market.scores has a key that does not fit"),
        (Table[str, int], table(migrations=[lambda n: 1 // n]), "migration 1: ZeroDivisionError"),
    ],
)
def test_rows_that_do_not_fit_refuse_an_upgrade_or_else_set_their_service_aside(
    hint, declared, says, caplog
):
    world, misfit = filled(), market_with(scores=(hint, declared))
    with pytest.raises(GameError, match=says):
        world.become(misfit)
    rows, rules = world.stored(), world._simulation.code.rules

    world._simulation.set_rules(type(rules).from_module(game_of(misfit)))
    world.crash(0)

    stats = world._simulation.shards[0].stats
    assert (stats.set_aside, stats.loading_services, stats.table_rows) == (1, 0, 0)
    assert "stays in the store, unused: the row 'p0'" in caplog.text
    assert world.stored() == rows


def test_a_dict_property_becomes_a_table():
    world = MarketWorld(market_with(points=(dict[str, int], server({}))))
    world.do(lambda m: m.points.update(ann=5, bob=9))
    with pytest.raises(GameError, match="the stored key 'ann' does not fit"):
        world.become(market_with(points=(Table[int, int], table())))
    scores = table(order_by="-points", formerly="points", migrations=[with_wins])

    world.become(market_with(scores=(Table[str, Score], scores)))
    world.do(lambda m: m.scores.pop("ann"))
    world.crash(0)

    assert world.copy().scores == {"bob": with_wins(9)}


def test_a_table_that_is_no_longer_declared_is_kept_until_its_service_is_destroyed():
    world = filled()
    original, without = world.service, market_with()
    world.become(without)
    world.become(original)
    assert world.copy().scores == ROWS

    world.become(without)
    world.do(lambda m: m.destroy())

    world.until(lambda: not world.stored(), seconds=1)
