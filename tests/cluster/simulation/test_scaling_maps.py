"""Autoscaling and `drain` share instances and seamless maps among the regions."""

from collections import Counter, defaultdict

import pytest

from cluster.coordinator.balancer import Autoscale
from cluster.coordinator.machine import DesiredState
from cluster.simulation.pool import SimulatedPool
from shard.machine import region_address
from tests.game.continents import GHOULS, MAPS, Ghoul, entries, new_world

INSTANCES, PLAYED = 60, 6


@pytest.mark.long
def test_autoscaling_and_a_drain_keep_each_instance_whole_and_played():
    world = new_world(1, maps=MAPS | {"crypt": MAPS["crypt"] | {"close_after": 3600}})
    simulation, cost = world._simulation, [0.0]
    delvers = [world.join(f"hero {number}") for number in range(PLAYED)]
    for name in reversed(range(INSTANCES)):
        delvers[name % PLAYED].call("go", x=10, y=12, map="crypt", instance=str(name))
    for number in range(10):
        world.spawn(Ghoul(at=(60 * number, 20 * number), map="north"))
    desired = DesiredState(autoscale=Autoscale(1, 4, cooldown=1))
    first = region_address(0)
    pool = SimulatedPool(
        simulation,
        desired,
        lambda shard: cost[0] * shard.stats.entities,
        node_of=lambda at: "old" if at == first else "new",
    )
    heard = [len(client.frames) for client in delvers]

    def settle_on(count):
        world.until(lambda: len(world.regions) == count and pool.coordinator.work_left is None)
        world.step(5)
        regions, sizes = defaultdict(set), Counter()
        for region, owned in simulation.entities():
            if owned.zone.instance is not None:
                regions[owned.zone.instance].add(region)
                sizes[owned.zone.instance] += 1
        assert sizes == {str(n): 1 + GHOULS + (n < PLAYED) for n in range(INSTANCES)}
        assert {len(each) for each in regions.values()} == {1}
        assert sum(ghoul.map == "north" for ghoul in world.all(Ghoul)) == 10
        return Counter(region for (region,) in regions.values())

    cost[0] = 0.008
    assert min(settle_on(4).values()) >= INSTANCES / 4 / 2

    pool.set_goal(drained=("old",))
    world.until(lambda: 0 not in world.regions)
    assert len(settle_on(4)) == 4

    cost[0] = 1e-5
    assert len(settle_on(1)) == 1
    assert sorted(entries(world)) == sorted(f"opened {name}" for name in range(INSTANCES))
    for client, frames in zip(delvers, heard, strict=True):
        assert [e.props["mark"] for e in client.entities.values()] == [client.instance] * GHOULS
        assert not any(frame.left for frame in client.frames[frames + 2 :])
