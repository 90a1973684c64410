"""`Space`: entities on a map, who sees whom, and what changed."""

import reprlib
import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from shard.aoi import arguments
from shard.aoi.arguments import MAX_ID, id_array, one_count, one_id, one_length, one_position
from shard.aoi.containers.arrays import Floats, Ids
from shard.aoi.extra_views.extra_views import ExtraViews
from shard.aoi.extra_views.groups import group_name
from shard.aoi.indexes.spatial_hash import Searchable
from shard.aoi.nearest.capped_views import PROBE
from shard.aoi.own_views import OwnViews
from shard.aoi.pairs.events import TARGET, WATCHER, Changes
from shard.aoi.queries import Queries
from shard.aoi.rooms.floor_plan import Room
from shard.aoi.rooms.rooms import Rooms
from shard.aoi.visibility.geometry import ALL, CIRCLE
from shard.aoi_options import INDEXES, MAX_NEAREST, MAX_PAIRS

MAX_ENTRY_TICKS = 255


class Space:
    """Keeps track of what each entity sees: with its own view, its camera and its groups.

    Every change is only noted; `update` works out the net effect. A bad value raises `ValueError`
    and an unknown id `KeyError`, and either leaves the space as it was, in a batch too. Use a space
    from one thread at a time.

    Args:
        index: "cross_list", "grid" or "scan". All give the same events.
        max_radius: Refuse any view that reaches further, and the shape "all".
        max_pairs: Past this many pairs, `update` cuts crowds short and raises `PileUpError`.
        rooms: An own view then sees only into the rooms that its room sees.
        fog: A camera then shows only its owner's team, and what that team's own views see.
        move_threshold: Judge an entity where it was until it has moved this far from there. A
            view with a smaller radius gets a `RuntimeWarning`.
        entry_ticks: Spread the checks for entries into a shape over this many updates.
    """

    def __init__(
        self,
        index: str = "cross_list",
        *,
        max_radius: float | None = None,
        max_pairs: int = MAX_PAIRS,
        rooms: Rooms | None = None,
        fog: bool = False,
        move_threshold: float = 0.0,
        entry_ticks: int = 1,
    ) -> None:
        if not isinstance(rooms, Rooms | None):
            raise ValueError(f"rooms must be a Rooms or None, not {reprlib.repr(rooms)}")
        if not isinstance(fog, bool | np.bool_):
            raise ValueError(f"fog must be True or False, not {reprlib.repr(fog)}")
        if not isinstance(index, str) or index not in INDEXES:
            raise ValueError(f"unknown index {index!r}: choose from {', '.join(INDEXES)}")
        self._max_radius = None if max_radius is None else one_length(max_radius, "max_radius")
        max_pairs = one_count(max_pairs, 1, MAX_ID, "max_pairs")
        entry_ticks = one_count(entry_ticks, 1, MAX_ENTRY_TICKS, "entry_ticks")
        move_threshold = one_length(move_threshold, "move_threshold")
        self._own_views = OwnViews(index, max_pairs, entry_ticks, move_threshold, rooms, bool(fog))
        self._entity_table = self._own_views.entities
        self._extra_views = ExtraViews(self._own_views, bool(fog))
        self._queries = Queries(self._own_views)

    def __len__(self) -> int:
        return len(self._own_views)

    def __contains__(self, id: object) -> bool:
        return id in self._entity_table

    def add(
        self,
        id: int,
        position: ArrayLike,
        radius: ArrayLike | None = None,
        leave_radius: ArrayLike | None = None,
        shape: str = "circle",
        *,
        layer: int = 0,
        seen: bool = True,
        stealth: int = 0,
        detection: int = 0,
        team: int = 0,
        nearest: int = 0,
    ) -> None:
        """Add an entity at (x, y) or (x, y, z). Without a radius it has no view of its own.

        A circle, square, sphere or cube takes one radius, a rectangle (half_width, half_depth), a
        cylinder (radius, half_height), and "all" none. `set_view` describes `nearest`, and
        `set_traits` the rest.
        """
        self.add_many(
            one_id(id), one_position(position), radius, leave_radius, shape,
            layer=layer, seen=seen, stealth=stealth, detection=detection, team=team,
            nearest=nearest,
        )  # fmt: skip

    def add_many(
        self,
        ids: ArrayLike,
        positions: ArrayLike,
        radius: ArrayLike | None = None,
        leave_radius: ArrayLike | None = None,
        shape: str = "circle",
        *,
        layer: ArrayLike = 0,
        seen: ArrayLike = True,
        stealth: ArrayLike = 0,
        detection: ArrayLike = 0,
        team: ArrayLike = 0,
        nearest: ArrayLike = 0,
    ) -> None:
        """Add entities. A radius, trait or `nearest` is one value for all, or one for each."""
        ids, code = id_array(ids), arguments.shape_code(shape)
        traits = arguments.trait_array(len(ids), layer, seen, stealth, detection, team)
        positions = arguments.position_array(positions, len(ids))
        views = self._checked_views(radius, leave_radius, code, len(ids))
        caps = arguments.nearest_array(nearest, len(ids))
        self._own_views.add_many(ids, positions, views, code, traits, caps)
        self._extra_views.note_added(ids)

    def move(self, id: int, position: ArrayLike) -> None:
        """Put an entity at a new position, near or far. Its camera stays where it is."""
        self._entity_table.move(one_id(id), one_position(position))

    def move_many(self, ids: ArrayLike, positions: ArrayLike) -> None:
        ids = id_array(ids)
        self._entity_table.move(ids, arguments.position_rows(positions, len(ids)))

    def set_view(
        self,
        id: int,
        radius: ArrayLike | None = None,
        leave_radius: ArrayLike | None = None,
        shape: str | None = None,
        *,
        nearest: int | None = None,
    ) -> None:
        """Change an own view, keeping its shape and its `nearest` unless they are given.

        Every shape but "all" needs a radius. What is already visible stays until it is past the
        new leave radius. With a `nearest` above 0, the view holds that many at most, groups aside.
        """
        table = self._entity_table
        slots = table.slots(one_id(id))
        code = int(table.rows["shape"][slots[0]]) if shape is None else arguments.shape_code(shape)
        view = self._checked_views(radius, leave_radius, code, 1)
        if radius is None and code != ALL:
            raise ValueError('a view needs a radius or the shape "all"; clear_view takes one away')
        if nearest is None:
            nearest = self._own_views.capped.nearest_of(int(slots[0]))
        self._own_views.set_view(slots, view, code, one_count(nearest, 0, MAX_NEAREST, "nearest"))
        self._extra_views.note_changed(int(id))

    def clear_view(self, id: int) -> None:
        """Take away an entity's own view, if it has one. Its shape is a circle again."""
        no_view = arguments.view_array(None, None, CIRCLE, 1)
        self._own_views.set_view(self._entity_table.slots(one_id(id)), no_view, CIRCLE, 0)
        self._extra_views.note_changed(int(id))

    def set_traits(
        self,
        id: int,
        *,
        layer: int | None = None,
        seen: bool | None = None,
        stealth: int | None = None,
        detection: int | None = None,
        team: int | None = None,
    ) -> None:
        """Change the traits that are given.

        Args:
            layer: Entities on different layers never see each other.
            seen: False makes it watch-only: nothing sees it and no query finds it.
            stealth: A 32-bit mask. It is concealed from a watcher whose `detection` lacks a bit.
            detection: A 32-bit mask.
            team: Members of one team are not concealed from each other. 0 is no team.
        """
        traits = arguments.trait_array(1, layer, seen, stealth, detection, team, optional=True)
        self._own_views.set_traits(self._entity_table.slots(one_id(id)), traits)
        self._extra_views.note_changed(int(id))

    def reveal_to(self, target: int, watcher: int) -> None:
        """Let one watcher ignore a target's stealth, until `conceal_from` or either is removed."""
        self._own_views.set_revealed(target, watcher, True)

    def conceal_from(self, target: int, watcher: int) -> None:
        """End a reveal, if there is one."""
        self._own_views.set_revealed(target, watcher, False)

    def join_group(self, id: int, group: str | int) -> None:
        """Make an entity a member of a group, if it is not one.

        A member with a view or a camera sees every other member that is `seen` and on its layer,
        whatever the distance, the rooms and the stealth.
        """
        self._extra_views.join(self._known(id), group_name(group))

    def leave_group(self, id: int, group: str | int) -> None:
        """Take an entity out of a group, if it is in it."""
        self._extra_views.groups.leave(self._known(id), group_name(group))

    def groups(self, id: int) -> list[str | int]:
        """The groups that an entity is in now, in the order that it joined them."""
        return self._extra_views.groups.of(self._known(id))

    def set_camera(self, id: int, position: ArrayLike, half_size: ArrayLike) -> None:
        """Give an entity a camera, or move and resize the one it has.

        A camera is an invisible rectangle around `position`, without hysteresis and blind to
        height and rooms. `half_size` is a number or (half_width, half_depth).
        """
        self._extra_views.set_camera(id, position, _half_sizes(half_size))

    def clear_camera(self, id: int) -> None:
        """Take away an entity's camera, if it has one."""
        self._extra_views.clear_camera(id)

    def assume_visible(self, watcher: int, targets: ArrayLike) -> None:
        """Have the next update judge `targets` by the leave radius, as if already in the own view.

        This carries `in_own_view` over from another space. It never overrides a rule. Targets that
        prove visible and were not are reported as entered, and the others are not reported.
        """
        self._own_views.assume_visible(watcher, id_array(targets))

    def remove(self, id: int) -> None:
        """Remove an entity, with its camera, its memberships and its reveals.

        The next update reports a leave for each of its pairs, both ways.
        """
        self.remove_many(one_id(id))

    def remove_many(self, ids: ArrayLike) -> None:
        ids = id_array(ids)
        self._own_views.remove_many(ids)
        self._extra_views.note_removed(ids)

    def update(self) -> Changes:
        """Bring every view up to date, and return what entered and left since the last update.

        Past `max_pairs` it raises `PileUpError`, whose `changes` must be applied all the same.
        """
        return self._extra_views.update()

    def position(self, id: int) -> tuple[float, float, float]:
        """The (x, y, z) that an entity was last given. A position without a height has z = 0."""
        x, y, z = self._entity_table.positions(self._entity_table.slots(one_id(id)))[0].tolist()
        return x, y, z

    def ids(self) -> Ids:
        """The sorted ids that are in the space now."""
        ids = self._entity_table.rows["id"][self._entity_table.present()]
        return np.sort(ids[ids >= 0])

    def visible(self, id: int) -> Ids:
        """The sorted ids that an entity saw at the last update.

        Like `watchers` and the rest, it answers for a removed entity until the next update. One
        added since the last update has no pairs yet, even if its id was in use before.
        """
        return np.sort(self.visible_pairs(one_id(id))[:, TARGET])

    def in_own_view(self, id: int) -> Ids:
        """The sorted ids that an entity's own view saw at the last update."""
        return np.sort(self._own_views.pairs(one_id(id))[:, TARGET])

    def watchers(self, id: int) -> Ids:
        """The sorted ids that saw an entity at the last update."""
        return np.sort(self.watcher_pairs(one_id(id))[:, WATCHER])

    def visible_pairs(self, ids: ArrayLike) -> Ids:
        """Rows of (watcher, target) for these watchers as of the last update, in no set order."""
        return self._extra_views.pairs(id_array(ids), WATCHER)

    def watcher_pairs(self, ids: ArrayLike) -> Ids:
        """Rows of (watcher, target) for these targets as of the last update, in no set order."""
        return self._extra_views.pairs(id_array(ids), TARGET)

    def within(self, position: ArrayLike, radius: float, *, layer: int = 0) -> Ids:
        """The sorted ids in a circle around (x, y), or in a sphere around (x, y, z).

        Like every query, it finds the `seen` entities of one layer as of the last update, whatever
        their stealth and rooms.
        """
        return self._queries.within(position, radius, layer)

    def in_rectangle(self, low: ArrayLike, high: ArrayLike, *, layer: int = 0) -> Ids:
        """The sorted ids between two corners, edges included. Corners with a z bound the height."""
        return self._queries.in_rectangle(low, high, layer)

    def nearest(
        self, position: ArrayLike, count: int, *, radius: float | None = None, layer: int = 0
    ) -> Ids:
        """Up to `count` ids, nearest first and ties by id, and none further than `radius`."""
        return self._queries.nearest(position, count, radius, layer)

    def _known(self, id: int) -> int:
        self._entity_table.slot(id)  # raises for a bad or unknown id
        return int(id)

    def _checked_views(
        self, radius: ArrayLike | None, leave_radius: ArrayLike | None, shape: int, count: int
    ) -> Floats:
        views = arguments.view_array(radius, leave_radius, shape, count, self._max_radius)
        threshold = self._entity_table.move_threshold
        if threshold and radius is not None and (views < threshold).any():
            warnings.warn(
                f"move_threshold {threshold} is larger than radius {views.min()}, "
                "so that view can miss a target right beside it",
                RuntimeWarning,
                stacklevel=3,
            )
        return views


def searchable(space: Space) -> Searchable:
    """For kernels that search a space themselves."""
    return space._own_views.searchable()


def rank_as(space: Space, ids: Ids, rank_ids: Ids | int) -> None:
    """For entities that have other ids elsewhere: capped views are to rank them by those."""
    space._own_views.capped.rank_ids[space._entity_table.slots(ids)] = rank_ids


def locate_again(space: Space, ids: Ids, *, renumbered: bool) -> None:
    """For rooms whose answers change: have the next update ask for those of these entities."""
    entities = space._entity_table
    slots = entities.slots(ids)
    positions = entities.positions(slots)
    for moved in (positions + 1, positions):  # an update asks only for those that have moved
        entities.place(slots, moved)
    if renumbered:
        entities.traits["room"][slots] = -1


def number_update(space: Space, last_tick: int, tick: int) -> None:
    """For a space that follows a world's ticks, which may skip numbers."""
    space._own_views.ticks = last_tick, tick


def is_settled(space: Space) -> bool:
    """False while an update may change a capped view, though nothing else has changed."""
    return space._own_views.capped.is_settled


def warm_up() -> None:
    """Compile every kernel of `Space`, or load it from the cache, so that no later call has to."""
    for index in INDEXES:
        warm_up_index(index)
    warm_up_nearest()
    warm_up_extra_views()


def _sample() -> tuple[Ids, Floats]:
    ids = np.arange(512)
    return ids, np.column_stack([ids * 1e-6, ids])


def warm_up_index(index: str) -> None:
    ids, positions = _sample()
    space = Space(index)
    space.add_many(ids, positions, radius=2)
    space.update()  # sorts
    space.move(0, (0, 0.5))
    space.set_view(1, radius=3)
    space.remove(2)
    space.add(2, positions[2])
    space.assume_visible(0, [1])
    space.update()  # shifts and inserts
    space.set_view(1, radius=2)
    space.update()  # unlinks
    space.move_many(ids, positions * (-1, 1.125))
    space.update()  # sweeps, and finds the X list reversed
    space.move_many(ids, positions * (-1, 1.125) + 0.1)
    space.set_view(1, radius=3)
    space.update()  # sweeps and merges
    space.move_many(ids, positions * (-1, 1.125))
    space.update()  # sweeps the cells of the grid
    space.visible(0)
    space.within((0, 0), 1)  # makes the spatial hash catch up


def warm_up_nearest() -> None:
    ids, positions = _sample()
    space = Space()
    space.add_many(ids, positions, radius=2, nearest=1)
    rank_as(space, ids[:1], PROBE)
    space.update()
    for id in (0, 1):
        space.visible(id)
        space.watchers(id)


def warm_up_extra_views() -> None:
    space = Space(rooms=Rooms([Room("hall", (0, 0, 1, 1))]), fog=True)
    space.add_many([0, 1], [(0, 0), (1, 1)], radius=2, team=1)
    space.set_camera(0, (0, 0), 2)
    space.update()
    space.remove(1)
    space.update()


def _half_sizes(half_size: Any) -> list[float]:
    sizes = half_size.tolist() if isinstance(half_size, np.ndarray) else half_size
    if not isinstance(sizes, list | tuple):
        sizes = sizes, sizes
    if len(sizes) != 2:
        raise ValueError(
            f"half_size must be a number or (half_width, half_depth), not {reprlib.repr(half_size)}"
        )
    return [one_length(size, "half_size") for size in sizes]
