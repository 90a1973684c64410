"""Mirrored watchers: far views and cameras, and the regions that they reach.

A watcher's owner names, one tick ahead, the area that it may see. Each region that the area
reaches sends ghosts for it, to whichever region owns the watcher by then. Under fog of war a
camera also needs the units of its team that see into its area, from wherever they stand.
"""

import math
from collections.abc import Iterator

import numpy as np

from shard.arrays import Flags, Floats, Ints, Records
from shard.entities.population import Population
from shard.region_map import Rect

INTEREST = np.dtype([("region", "<i8"), ("team", "<i8"), ("area", "<f8", 4)])
"""`region` needs all that is in `area`, and the units of `team`, if not 0, that see into it."""


def wanted_next_tick(population: Population) -> dict[int, Records]:
    """By region reached: the interests of this region's watchers."""
    table = population.table
    far = np.flatnonzero(table.asked_reach > 0)
    centres = table.positions[far, :2]
    for resident in population.landing.values():
        centres[far == resident.row] = resident.leg.x, resident.leg.y
    areas = _boxes(centres, table.asked_reach[far] + population.settings.step)
    interests = _interests(population, far, areas, table.asked_camera)
    wanted = {
        region: interests[reaching & (interests["region"] != region)]
        for region, reaching in _reached(population, interests, population.territory.covers)
    }
    return {region: interests for region, interests in wanted.items() if len(interests)}


def seen_into(population: Population) -> set[int]:
    """The regions that this region's far views and cameras need ghosts from in this tick."""
    table = population.table
    far = np.flatnonzero(table.reach > population.settings.view.reach)
    areas = _boxes(table.positions[far, :2], table.reach[far])
    interests = _interests(population, far, areas, table.camera)
    reached = _reached(population, interests, population.territory.asked_covers)
    return {region for region, reaching in reached if reaching.any()}


def _boxes(centres: Floats, reach: Floats) -> Floats:
    return np.concatenate((centres - reach[:, None], centres + reach[:, None]), axis=1)


def _interests(population: Population, far: Ints, areas: Floats, cameras: Floats) -> Records:
    table = population.table
    filming = np.flatnonzero(cameras[:, 0] <= cameras[:, 2])
    interests = np.zeros(len(far) + len(filming), INTEREST)
    if len(interests):
        interests["region"] = table.clients["new_owner"][np.concatenate((far, filming))]
        # A little over, since the area's edges round differently from a distance.
        interests["area"] = np.concatenate((areas, cameras[filming])) + np.repeat([-1e-6, 1e-6], 2)
        if population.settings.fog:
            interests["team"][len(far) :] = table.team[filming]
    return interests


def _reached(
    population: Population, interests: Records, covers: dict[int, Rect]
) -> Iterator[tuple[int, Flags]]:
    if not len(interests):
        return
    settings = population.settings
    furthest_unit = math.inf if settings.max_radius is None else settings.max_radius
    beyond = np.where(interests["team"] != 0, furthest_unit, 0.0)[:, None] + settings.overhang
    low, high = interests["area"][:, :2] - beyond, interests["area"][:, 2:] + beyond
    around_all = Rect(*low.min(axis=0), *high.max(axis=0))
    for region, cover in covers.items():
        if cover.touches(around_all):
            yield region, np.logical_and.reduce((low <= cover[2:]) & (high >= cover[:2]), axis=1)
