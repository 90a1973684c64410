"""A world that reshards again and again remembers nothing of the regions that have retired."""

from collections import Counter, deque

import msgspec
import numpy as np

from cluster.coordinator.machine import DesiredState
from cluster.simulation.pool import SimulatedPool
from shard.border.handoff import REMEMBERED_TICKS
from shard.entities.table import GHOST
from tests.cluster.simulation.worlds import World


def sizes(root):
    """For each attribute that can be reached from `root`, how many items it holds."""
    found, seen, pending = Counter(), set(), [("", root)]
    while pending:
        name, value = pending.pop()
        if id(value) in seen:
            continue
        seen.add(id(value))
        if isinstance(value, dict | list | set | deque | tuple):
            found[name] += len(value)
            items = value.values() if isinstance(value, dict) else value
            pending += [(f"{name}[]", item) for item in items]
        elif isinstance(value, np.ndarray):
            found[name] += len(value) if value.ndim else 0
        elif type(value).__module__.startswith(("shard", "gateway", "cluster.coordinator")):
            slots = [
                slot for kind in type(value).__mro__ for slot in getattr(kind, "__slots__", ())
            ]
            fields = value.__struct_fields__ if isinstance(value, msgspec.Struct) else slots
            for field in [*fields, *getattr(value, "__dict__", ())]:
                pending.append((f"{type(value).__name__}.{field}", getattr(value, field, None)))
    return found


def rows(store):
    tables = store.connection.db.execute(
        "SELECT name FROM sqlite_schema WHERE type = 'table'"
    ).fetchall()
    count = "SELECT count(*) FROM {}"
    return Counter(
        {name: store.connection.db.execute(count.format(name)).fetchone()[0] for (name,) in tables}
    )


def test_nothing_grows_with_the_number_of_reshards_and_gateway_changes():
    world = World(1, runners=6, checked=False)
    clients = [world.join(f"p{n}", 50 + 100 * n, 350 - 100 * n) for n in range(4)]
    for client in clients:
        world.do(client, "use", method="join_group", arguments=["friends"])
    world.do(clients[0], "look", radius=300)
    pool = SimulatedPool(world, DesiredState(balance=False))

    def after_reshards(rounds):
        for shards, gateways in [(4, 2), (1, 1)] * rounds:
            pool.set_goal(shards=shards, gateways=gateways)
            world.step_until(lambda: pool.coordinator.work_left is None)
        world.step(REMEMBERED_TICKS + 1)
        return sizes([world.shards, world.gateways, pool.coordinator]) + rows(world.store)

    first, second, third = after_reshards(2), after_reshards(3), after_reshards(3)

    assert (list(world.shards), world.store.regions.next_region) == ([0], 25)
    assert first["Exchange._peers"] > 0
    assert first["entities"] == 10
    growing = [name for name in third if first[name] < second[name] < third[name]]
    assert {name: (first[name], third[name]) for name in growing} == {}


def test_sweeping_ghosts_costs_nothing_for_the_region_ids_that_have_been_used_up():
    world = World(2, checked=False)
    across = world.join("across", 205, 200)
    world.step(5)
    region = world.shards[0].region
    table, tick, far_id = region.table, region.time.tick, 2**50
    row = table.row_of[across.me.id]
    table.source[row] = far_id

    region.ghosts.sweep({far_id: tick - 5, 0: tick + 5}, otherwise=tick + 5, spared=0)
    region.ghosts.sweep({far_id + 1: tick + 5, 0: tick + 5}, otherwise=tick - 5, spared=0)
    assert table.role[row] == GHOST
    region.ghosts.sweep({far_id: tick + 5, 0: tick - 5}, otherwise=tick - 5, spared=0)
    assert across.me.id not in table.row_of


def test_a_tick_stops_looking_at_regions_that_it_no_longer_deals_with():
    world = World(16, tick_rate=5)
    ann = world.join("ann", 50, 50)
    for place in [[350, 350], [50, 50], [350, 50], [50, 50]] * 2:
        world.do(ann, "use", method="teleport", arguments=place)
        world.step(8)
    peers = world.shards[0].region.exchange._peers
    assert (sorted(peers), ann.me.position) == ([0, 1, 2, 3], (50, 50))
    assert {10, 15} <= peers.idle.keys()
