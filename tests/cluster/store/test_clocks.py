"""Writers on PostgreSQL agree on world time, whatever their machines' clocks say."""

import time
from contextlib import closing

import pytest

from cluster.store import join_store, open_store
from cluster.store.postgres.clocks import SharedClock
from shard.messages.storage import Commit
from shard.settings import WorldSettings


def follower(seconds, server_time, stored_lead):
    """The offsets of a writer that starts in step, and then calls ten times a second."""
    clock = SharedClock(follows=True)
    clock.observe(0.0, 0.0, 0.0)
    clock.start()
    for now in (tenth / 10 for tenth in range(1, seconds * 10)):
        clock.observe(now, server_time(now), stored_lead(now))
        yield clock.offset


@pytest.mark.parametrize("step", [60, -60])
@pytest.mark.parametrize("noticed", [1, 5])
def test_a_step_of_the_servers_clock_moves_no_writer(step, noticed):
    offsets = follower(30, lambda now: now + step * (now > 1), lambda now: step * (now > noticed))
    assert max(map(abs, offsets)) < 0.01


def test_a_writer_follows_a_clock_that_drifts():
    *_, last = follower(1000, lambda now: now, lambda now: -now * 1e-4)
    assert last == pytest.approx(0.1, abs=0.001)


def test_a_lasting_error_is_corrected():
    *_, last = follower(12, lambda now: now, lambda now: 60.0)
    assert last == pytest.approx(-60, abs=0.001)


@pytest.mark.parametrize("skew", [3600, -3600])
def test_the_first_writer_is_replaced_on_a_machine_with_another_time(
    postgres_url, monkeypatch, skew
):
    settings, own_time = WorldSettings(), SharedClock.own_time
    first = open_store(postgres_url, settings, 2, time.time(), "run")
    with closing(join_store(postgres_url, settings, "run")) as second:
        first.connection.db.close()
        stays = second.connection.clock
        monkeypatch.setattr(
            SharedClock, "own_time", lambda clock: own_time(clock) + skew * (clock is not stays)
        )
        with closing(open_store(postgres_url, settings, 0, time.time() + skew, "run")) as new:
            answers = [
                store.commit(region, Commit(0, tick), time.time() + ahead)
                for tick in (1, 2, 3)
                for region, (store, ahead) in enumerate([(new, skew), (second, 0)])
            ]

    assert all(0 <= answer.world_time < 600 for answer in answers)
