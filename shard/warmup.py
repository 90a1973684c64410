"""Compiles the shard's kernels, or loads them from the cache, so that no tick has to."""

from collections.abc import Callable
from functools import partial

from shard.aoi import space
from shard.aoi_options import INDEXES
from shard.bandwidth import Bandwidth
from shard.border import selection
from shard.builtin_games import demo
from shard.dry_run import first_terrains
from shard.entities import history
from shard.game.code import GameCode
from shard.game.rules import Rules
from shard.interest import traps
from shard.machine import gateway_address, region_address
from shard.messages.players import Attach, Inputs, LoginDetails
from shard.messages.storage import Committed, Opened, Record
from shard.movement import pursuits, roaming
from shard.region import Region
from shard.region_map import RegionMap
from shard.schema.encoding import pack
from shard.settings import WorldSettings
from shard.stats import ShardStats
from shard.terrain import paths
from shard.terrain.terrain import prepare_large_terrains


def prepare_terrains(code: GameCode) -> None:
    """Prepare the large terrains that the game made at import, and each map's of layer 0."""
    _kept_alive = first_terrains(code.settings, code.rules)
    prepare_large_terrains()


def warm_up() -> None:
    for step in STEPS.values():
        step()


def _tick_a_world() -> None:
    """Run one tick of a tiny world with a border, NPCs and a player on each side."""
    limits = Bandwidth(max_visible=2)
    settings = WorldSettings(width=20, height=10, bandwidth=limits, direct=True, game={"npcs": 8})
    rules, regions = Rules.from_module(demo), RegionMap.even(20, 10, 2)
    world = []
    for number in (0, 1):
        player, ids = number + 1, (100 * number + 100, 100 * number + 200)
        new_account = Record(player, number, 0, 1, b"", b"")
        game = rules.game(settings)
        opened = Opened(b"", 1, 0.0, 0, regions, [new_account], ids, populate=True)
        world.append(Region(number, settings, game, rules.kinds, ShardStats(), opened))
        attach = Attach(player, 1, 1, LoginDetails(options=pack({"at": (10 * number + 5, 5)})))
        world[number].receive(gateway_address(0), Inputs([attach]))
    for number, region in enumerate(world):
        region.simulate(1, last=False)
        for to, batch in region.tell_neighbours(Committed(1, 1, 0.0, [], [])):
            world[to.number].receive(region_address(number), batch)
    for region in world:
        region.tell_clients()
        owned = next(iter(region.entities.values()))
        region.queries.nearby(owned, None, object, 1)
        region.context.hits.in_cone(owned, object, (0.0, 0.0), 1.0, False, None)


STEPS: dict[str, Callable[[], None]] = {
    f"the index {INDEXES[0]}": partial(space.warm_up_index, INDEXES[0]),
    "paths": paths.warm_up,
    "traps": traps.warm_up,
    "pursuits": pursuits.warm_up,
    "roaming": roaming.warm_up,
    "history": history.warm_up,
    "borders": selection.warm_up,
    "a region's tick": _tick_a_world,
    "nearest views": space.warm_up_nearest,
    **{f"the index {index}": partial(space.warm_up_index, index) for index in INDEXES[1:]},
    "rooms, cameras and fog": space.warm_up_extra_views,
}
"""Together these call every kernel, with each signature that any world's settings can lead to.

Processes take them in this order and run them side by side, so a step must work alone. The longest
comes first, and those that share its kernels come last, when they need not wait for it.
"""
