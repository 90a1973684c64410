"""Far watchers: views past the halo and cameras, and the regions that they reach.

A watcher's owner names, one tick ahead, the area that it may see: its *interest*. Each region that
the area reaches sends ghosts for it, to whichever region owns the watcher by then. Under fog of war
a camera also needs the units of its team that see into its area, from wherever they stand.

Queries answer from the previous tick's ghosts, so a watcher's next owner needs those before it has
the watcher. Each region that a far view may be handed to is therefore sent them too.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from shard.arrays import Flags, Floats, Ints, Records
from shard.entities.owned import EntitiesById
from shard.entities.table import Table
from shard.entities.territory import Territory
from shard.region_map import NOWHERE, Rect, RegionMap
from shard.settings import WorldSettings

INTEREST = np.dtype([("region", "<i8"), ("team", "<i8"), ("area", "<f8", 4)])
"""`region` needs all that is in `area`, and the units of `team`, if not 0, that see into it."""

_NO_CAMERAS: Floats = np.empty((0, 4))


@dataclass
class FarWatchers:
    _table: Table
    _territory: Territory
    _teleporting: EntitiesById
    _settings: WorldSettings

    def wanted_next_tick(self) -> dict[int, Records]:
        """By region reached: the interests of this region's watchers."""
        table = self._table
        if not table.row_of:
            return {}
        far = (table.asked_reach > 0).nonzero()[0]
        if not (len(far) or len(table.asked_camera)):
            return {}
        centres = table.positions[far, :2]
        layers = table.layer.copy() if self._teleporting else table.layer
        for owned in self._teleporting.values():
            centres[far == owned.row] = owned.leg.x, owned.leg.y
            layers[owned.row] = self._territory.layers.of(owned)
        margin = self._settings.step + self._settings.rewind_reach
        areas = _boxes(centres, table.asked_reach[far] + margin)
        interests = self._interests(far, areas, table.asked_camera, layers)
        own = len(interests)
        interests = np.append(interests, self._for_next_owners(far, centres, areas, layers))
        is_ahead = np.arange(len(interests)) >= own  # its region is told, so that it waits for them
        wanted = {
            region: interests[reaching & (is_ahead | (interests["region"] != region))]
            for region, reaching in self._reached(interests, self._territory.mirrored_by)
        }
        return {region: interests for region, interests in wanted.items() if len(interests)}

    def regions_seen(self) -> set[int]:
        """The regions that this region's far views and cameras need ghosts from in this tick."""
        table = self._table
        if not table.row_of:
            return set()
        far = (table.reach > self._settings.view.reach).nonzero()[0]
        if not (len(far) or len(table.camera)):
            return set()
        areas = _boxes(table.positions[far, :2], table.reach[far] + self._settings.rewind_reach)
        return self.regions_asked(self._interests(far, areas, table.camera, table.layer))

    def regions_asked(self, interests: Records) -> set[int]:
        """The regions that send ghosts for these interests in this tick."""
        reached = self._reached(interests, self._territory.asked_by)
        return {region for region, reaching in reached if reaching.any()}

    def _for_next_owners(self, far: Ints, centres: Floats, areas: Floats, layers: Ints) -> Records:
        """The interests of far views again, for each other region that is within a step of them."""
        seamless = ~self._territory.layers.are_instances(layers[far])
        far, centres, areas = far[seamless], centres[seamless], areas[seamless]
        interests = self._interests(far, areas, _NO_CAMERAS, layers)
        if not len(far):
            return interests
        steps = _boxes(centres, np.full(len(far), self._settings.step))
        steps = self._territory.layers.areas_on_plane(steps, layers[far])
        low, high, regions = steps[:, :2], steps[:, 2:], self._territory.mirrored_by
        copies = [interests[:0]]
        for region in regions.covers_touching(Rect(*low.min(axis=0), *high.max(axis=0))):
            bounds = regions.bounds.get(region, NOWHERE)
            is_near = ((low <= bounds[2:]) & (high >= bounds[:2])).all(axis=1)
            copies.append(interests[is_near & (interests["region"] != region)])
            copies[-1]["region"] = region
        return np.concatenate(copies)

    def _interests(self, far: Ints, areas: Floats, cameras: Floats, layers: Ints) -> Records:
        """On the plane. One in an instance needs none, since its region has all of that."""
        with_camera = np.flatnonzero(cameras[:, 0] <= cameras[:, 2])
        rows = np.append(far, with_camera)
        interests = np.zeros(len(rows), INTEREST)
        if len(interests):
            interests["region"] = self._table.clients["new_owner"][rows]
            margin = np.repeat([-1e-6, 1e-6], 2)  # an edge rounds differently from a distance
            areas = np.concatenate((areas, cameras[with_camera]))
            interests["area"] = self._territory.layers.areas_on_plane(areas, layers[rows]) + margin
            if self._settings.fog:
                interests["team"][len(far) :] = self._table.team[with_camera]
        return interests[~self._territory.layers.are_instances(layers[rows])]

    def _reached(self, interests: Records, regions: RegionMap) -> Iterator[tuple[int, Flags]]:
        if not len(interests):
            return
        settings = self._settings
        furthest_unit = math.inf if settings.max_radius is None else settings.max_radius
        beyond = np.where(interests["team"] != 0, furthest_unit, 0.0)[:, None] + settings.overhang
        low, high = interests["area"][:, :2] - beyond, interests["area"][:, 2:] + beyond
        around_all = Rect(*low.min(axis=0), *high.max(axis=0))
        for region, cover in regions.covers_touching(around_all).items():
            yield region, ((low <= cover[2:]) & (high >= cover[:2])).all(axis=1)


def _boxes(centres: Floats, reach: Floats) -> Floats:
    return np.concatenate((centres - reach[:, None], centres + reach[:, None]), axis=1)
