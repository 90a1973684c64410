"""A real world loses its database and a writer together, as when one zone holds both."""

import os
import signal

import pytest

from tests.postgres import new_server
from tests.system.world import until
from worldshard.client import connect


@pytest.mark.long
async def test_a_standby_that_lags_is_promoted_and_gold_is_kept(new_world):
    with new_server() as primary, primary.standby() as standby:
        world = new_world(shards=2)
        world.edit(
            "[cluster]", f'[cluster]\nstore = "{primary.url_at(standby.port, primary.port)}"'
        )
        world.edit("[gateway]", "[gateway]\ngrace = 120")
        world.run("up", "--detach")
        async with (
            connect(world.url, name="ann", options={"at": [10, 10]}) as ann,
            connect(world.url, name="bob", options={"at": [390, 10]}) as bob,
        ):

            def gold():
                return ann.me.props["gold"], bob.me.props["gold"]

            await bob.call("give", to=ann.me.id, amount=10)
            await until(lambda: gold() == (1010, 990))
            standby.catch_up_with(primary)
            standby.stop_following()
            await ann.call("give", to=bob.me.id, amount=700)
            await until(lambda: gold() == (310, 1690))

            primary.crash()
            os.kill(world.status()["store"]["pid"], signal.SIGKILL)
            standby.promote()
            await until(lambda: gold() == (1010, 990))
            await ann.call("give", to=bob.me.id, amount=1)
            await until(lambda: gold() == (1009, 991))

        assert [region["restarts"] for region in world.status()["regions"]] == [1, 1]
        assert world.run("logs", "--level", "error").stdout.count("the database has lost") == 1
        world.run("down")


@pytest.mark.long
async def test_a_synchronous_standby_is_promoted_and_no_region_notices(new_world):
    with new_server() as primary, primary.standby() as standby:
        primary.wait_for_standby_in_commits()
        world = new_world(shards=2)
        world.edit(
            "[cluster]", f'[cluster]\nstore = "{primary.url_at(standby.port, primary.port)}"'
        )
        world.run("up", "--detach")
        async with (
            connect(world.url, name="ann", options={"at": [10, 10]}) as ann,
            connect(world.url, name="bob", options={"at": [390, 10]}) as bob,
        ):
            assert await ann.call("give", to=bob.me.id, amount=700) == 300
            primary.crash()
            standby.promote()
            await bob.call("give", to=ann.me.id, amount=1)
            await until(lambda: (ann.me.props["gold"], bob.me.props["gold"]) == (301, 1699))

        assert [region["restarts"] for region in world.status()["regions"]] == [0, 0]
        assert "the database has lost" not in world.run("logs").stdout
        world.run("down")
