"""A real standby is promoted under a world that plays, in the simulation."""

import pytest

from shard.machine import STORE
from tests.cluster.simulation.trading import MERCHANTS, PURSE, TradingWorld
from tests.postgres import new_server


def fail_over(shards, *, lags, new_process):
    """Return the regions that were fenced, having checked that the world is whole."""
    with new_server() as primary, primary.standby() as standby:
        url = primary.url_at(primary.port, standby.port)
        world = TradingWorld(shards, url)
        ann = world.join("ann")
        world.step(10)
        if lags:
            standby.catch_up_with(primary)
            standby.stop_following()
        assert world.answer(ann, "earn").value == 1
        world.step(3)
        if not lags:
            standby.catch_up_with(primary)
        primary.crash()
        standby.promote()
        if new_process:
            world.move_store(url)
        fenced = world.replace_fenced(ticks=20)

        earned = world.answer(ann, "earn").value
        assert (world.stored_gold(), earned) == (MERCHANTS * PURSE + earned, 1 if lags else 2)
        world.kill(STORE)
        world.store.close()
        return sorted(number for number, _ in fenced)


def test_every_region_loads_again_from_a_standby_that_lagged_under_a_new_store_process():
    assert fail_over(4, lags=True, new_process=True) == [0, 1, 2, 3]


@pytest.mark.long
@pytest.mark.parametrize(("shards", "new_process"), [(1, True), (1, False), (4, False)])
def test_every_region_loads_again_from_a_standby_that_lagged(shards, new_process):
    assert fail_over(shards, lags=True, new_process=new_process) == list(range(shards))


@pytest.mark.long
@pytest.mark.parametrize("new_process", [True, False])
def test_a_standby_that_has_every_commit_disturbs_no_region(new_process):
    assert fail_over(4, lags=False, new_process=new_process) == []
