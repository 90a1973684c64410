"""No firing of a timer is lost or doubled, though those of a repeating one are not stored."""

import pytest

from shard.machine import STORE, region_address
from shard.messages.storage import Commit
from tests.game.inn import FAR, HOME, HOOKS, RAN, Clock, Inn, Tower
from tests.game.workshop import script


@pytest.fixture
def world(shards):
    return Inn(shards)


def start_striking(world, target, period):
    """Return when it began."""
    began = []
    world.have(target, lambda self: began.append(self.now) or self.every(period, self.strike))
    return world.until(lambda: began)[0]


def strikes_since(began):
    return [round(time - began, 3) for _, time in RAN]


@pytest.mark.parametrize(("place", "crashes"), [(HOME, True), (FAR, False)])
def test_timers_that_fell_due_while_logged_out_fire_once_in_order(world, place, crashes):
    def start(self):
        self.after(2.5, self.note, text="last")
        self.every(2, self.note, text="rent")
        self.after(1, self.note, text="first")
        return self.now

    ann, rents = world.join("ann"), []
    began = ann.call("do", code=script(start))
    HOOKS["logout"] = lambda self: self.teleport(*place)
    HOOKS["rent"] = lambda self: rents.append(round(self.now - began, 3))
    ann.log_out()
    world.run(4.5)
    RAN.clear()
    client = world.start_login()
    for region in world.regions * crashes:
        world.crash(region)
    world.finish_login(client)
    assert RAN == ["join", "first", "rent", "last"]

    world.crash(world.region_of(ann.id))
    world.until(lambda: world.now > began + 8.5)
    assert rents[1:] == [6, 8]


def test_firings_are_not_stored_and_a_crash_repeats_none(world):
    tower, written = world.spawn(Tower(at=FAR)), []
    began = start_striking(world, tower, 0.5)
    world.simulation.network.filters.append(
        lambda _, sent: (
            written.extend(sent.message.records) or True
            if isinstance(sent.message, Commit)
            else True
        )
    )
    world.run(1.2)
    assert written == []

    world.crash(world.region_of(tower))
    world.until(lambda: world.now > began + 2.2)
    assert strikes_since(began) == [0.5, 1, 1.5, 2]


@pytest.mark.parametrize("down", [STORE, region_address(0)], ids=str)
def test_a_timer_fires_once_for_an_outage_and_keeps_its_rhythm(down):
    world = Inn(1)
    began = start_striking(world, world.spawn(Tower(at=FAR)), 2)
    world.simulation.kill(down)
    world.run(4.1)
    world.simulation.start(down)
    world.until(lambda: world.now > began + 8.2)

    overdue, *others = strikes_since(began)
    assert 4 < overdue < 6
    assert others == [6, 8]


def test_a_timer_fires_once_for_the_time_that_its_entity_was_set_aside(world, monkeypatch):
    def restart():
        world.crash(region)
        world.step()

    tower = world.spawn(Tower(at=FAR))
    region, began = world.region_of(tower), start_striking(world, tower, 1)
    world.run(1.1)
    with monkeypatch.context() as patch:
        patch.setattr(Tower, "schema_version", 0)
        restart()
        assert world.all(Tower) == []
    restart()
    assert strikes_since(began) == [1]

    with monkeypatch.context() as patch:
        patch.setattr(Tower, "schema_version", 0)
        restart()
        world.until(lambda: world.now > began + 3)
        restart()
    restart()
    restart()
    world.until(lambda: world.now > began + 4.2)
    first, overdue, last = strikes_since(began)
    assert (first, int(overdue), last) == (1, 3, 4)


@pytest.mark.parametrize("period", [0.05, 0.3, 1.5])
def test_services_keep_their_rhythm_as_their_regions_retire(period):
    world = Inn(4)
    clocks = [Clock.named(str(number)) for number in range(4)]
    starts = [start_striking(world, clock, period) for clock in clocks]
    ids = [world.get(Clock, clock).id for clock in clocks]
    assert len({world.region_of(entity) for entity in ids}) == 4
    world.run(1.6)
    world.scale(1)
    world.run(2)

    for entity, began in zip(ids, starts, strict=True):
        periods = [int((time - began) / period + 1e-6) for who, time in RAN if who == entity]
        if period > 0.05:
            assert periods == list(range(1, len(periods) + 1))
        else:  # the move itself takes a tick or two
            assert periods == sorted(set(periods))
