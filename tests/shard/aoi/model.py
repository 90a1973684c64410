"""The rules of a space by brute force, sharing no code with it, and a harness to compare them."""

from dataclasses import dataclass, field
from itertools import count

import numpy as np

from shard.aoi import Rooms, Space
from shard.aoi_options import INDEXES
from tests.shard.aoi.invariants import check_structures


@dataclass
class Body:
    birth: int  # tells an id that was removed and added again from its former self
    position: tuple
    radius: object = None
    leave_radius: object = None
    shape: str = "circle"
    has_view: bool = False
    layer: int = 0
    seen: bool = True
    stealth: int = 0
    detection: int = 0
    team: int = 0
    revealed: set = field(default_factory=set)  # the births of the targets revealed to it
    camera: "Body | None" = None
    ignores_stealth: bool = False


def within(offsets, radius, shape):
    dx, dy, dz = np.abs(offsets).T
    if shape == "all":
        return np.ones(len(dx), bool)
    if shape == "rectangle":
        return (dx <= radius[0]) & (dy <= radius[1])
    if shape == "cylinder":
        return within(offsets, radius[0], "circle") & (dz <= radius[1])
    square = (dx <= radius) & (dy <= radius)
    if shape == "circle":
        return square & (dx * dx + dy * dy <= radius * radius)
    if shape == "sphere":
        return square & (dz <= radius) & (dx * dx + dy * dy + dz * dz <= radius * radius)
    return square & (dz <= radius) if shape == "cube" else square


def in_space(position):
    return (*map(float, position), 0.0)[:3]


class Stripes(Rooms):
    """Three rooms that repeat along x, shifted on each layer. Sight between them is one-way."""

    _sees = np.array([[1, 1, 0], [0, 1, 1], [0, 0, 1]], bool)

    __init__, __repr__ = object.__init__, object.__repr__
    __eq__, __hash__ = object.__eq__, object.__hash__

    def locate(self, positions, layers):
        return ((np.clip(positions[:, 0], -1e6, 1e6) // 3 + layers) % 3).astype(np.int32)


class Model:
    def __init__(self, rooms=None):
        self.rooms = rooms
        self.bodies = {}
        self.births = count()
        self.ids = {}  # by birth
        self.seen = set()  # (watcher, target), by birth
        self.assumed = set()
        self.judged = {}  # id: (layer, position) of the seen, as of the last update

    def born(self, id, position):
        body = Body(next(self.births), in_space(position))
        self.ids[body.birth] = id
        return body

    def add(self, id, position, radius=None, leave_radius=None, shape="circle", **traits):
        self.bodies[id] = self.born(id, position)
        self.set_view(id, radius, leave_radius, shape)
        self.set_traits(id, **traits)

    def add_many(self, ids, positions, radius=None, leave_radius=None, shape="circle", **traits):
        one = 1 if shape in ("rectangle", "cylinder") else 0
        for i, id in enumerate(ids):
            view = [value[i] if np.ndim(value) > one else value for value in (radius, leave_radius)]
            own = {name: value[i] if np.ndim(value) else value for name, value in traits.items()}
            self.add(id, positions[i], *view, shape, **own)

    def move(self, id, position):
        self.bodies[id].position = in_space(position)

    def move_many(self, ids, positions):
        for id, position in zip(ids, positions, strict=True):
            self.move(id, position)

    def set_view(self, id, radius=None, leave_radius=None, shape=None):
        body = self.bodies[id]
        body.radius = radius
        body.leave_radius = radius if leave_radius is None else leave_radius
        body.shape = shape or body.shape
        body.has_view = radius is not None or body.shape == "all"

    def clear_view(self, id):
        self.set_view(id, shape="circle")

    def set_traits(self, id, **traits):
        for name, value in traits.items():
            setattr(self.bodies[id], name, int(value))

    def reveal_to(self, target, watcher):
        self.bodies[watcher].revealed.add(self.bodies[target].birth)

    def conceal_from(self, target, watcher):
        self.bodies[watcher].revealed.discard(self.bodies[target].birth)

    def set_camera(self, owner, centre, half_size, ignore_stealth=False):
        body = self.bodies[owner]
        camera = body.camera = body.camera or self.born(~owner, centre)
        camera.position, camera.ignores_stealth = in_space(centre), ignore_stealth
        camera.radius = camera.leave_radius = half_size
        camera.shape, camera.has_view = "rectangle", True

    def clear_camera(self, owner):
        self.bodies[owner].camera = None

    def assume_visible(self, watcher, targets):
        self.assumed |= {(self.bodies[watcher].birth, self.bodies[id].birth) for id in targets}

    def remove(self, id):
        del self.bodies[id]

    def remove_many(self, ids):
        for id in ids:
            self.remove(id)

    def allows(self, body, view, target, in_sight):
        """Every rule but distance, for a body's own view or for its camera."""
        if target is body or not target.seen or target.layer != body.layer:
            return False
        if view is body and not in_sight:
            return False
        allies = body.team != 0 and body.team == target.team
        exposed = allies or view.ignores_stealth or target.birth in body.revealed
        return exposed or target.stealth & ~body.detection == 0

    def update(self):
        bodies = list(self.bodies.values())
        xyz = np.array([body.position for body in bodies]).reshape(-1, 3)
        rooms, sees = [0] * len(bodies), [[True]]
        if self.rooms:
            rooms = self.rooms.locate(xyz, np.array([body.layer for body in bodies])).tolist()
            sees = self.rooms._sees.tolist()
        held, now = self.seen | self.assumed, set()
        for body, room in zip(bodies, rooms, strict=True):
            for view in body, body.camera:
                if view is None or not view.has_view:
                    continue
                offsets = xyz - view.position
                near = far = within(offsets, view.leave_radius, view.shape)
                if view.radius is not view.leave_radius:
                    near = within(offsets, view.radius, view.shape)
                for i in np.flatnonzero(far).tolist():
                    pair = view.birth, bodies[i].birth
                    allowed = self.allows(body, view, bodies[i], sees[room][rooms[i]])
                    if allowed and (near[i] or pair in held):
                        now.add(pair)
        self.judged = {id: (b.layer, b.position) for id, b in self.bodies.items() if b.seen}
        entered, left = self.by_id(now - self.seen), self.by_id(self.seen - now)
        self.seen, self.assumed = now, set()
        return entered, left

    def in_box(self, x0, y0, x1, y1, layer):
        return sorted(
            (id, x, y, z)
            for id, (its_layer, (x, y, z)) in self.judged.items()
            if its_layer == layer and x0 <= x <= x1 and y0 <= y <= y1
        )

    def by_id(self, pairs):
        return sorted((self.ids[watcher], self.ids[target]) for watcher, target in pairs)

    def view_of(self, id, column):
        """The ids that `id` sees (column 0), or that see it (column 1)."""
        birth = self.bodies[id].birth
        return sorted(self.ids[pair[1 - column]] for pair in self.seen if pair[column] == birth)


def pairs(rows):
    assert rows.dtype == np.int64
    assert rows.shape == (len(rows), 2)
    return sorted(map(tuple, rows.tolist()))


def in_order(rows):
    rows = np.array(rows, np.int64).reshape(-1, 2)
    return rows[np.lexsort(rows.T)]


class OwnViewSpace(Space):
    """A space without `ExtraViews`, so that a camera shows as a watcher with the id `~owner`."""

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        own = self._own_views
        self._entities, self._index, self._tracker = own.entities, own._index, own._tracker
        self.update, self.in_box = own.update, own.in_box
        self.set_camera, self.clear_camera = own.set_camera, own.clear_camera

    def positions(self, ids):
        return np.array([self.position(id) for id in ids])

    def camera_pairs(self, owners):
        slots = [self._own_views._cameras[self._entities.slot(owner)][0] for owner in owners]
        return self._tracker.pairs(np.array(slots, np.uint32), 0)


class Lockstep:
    """Does everything to the model and to a space of each index, and compares them."""

    def __init__(self, indexes=INDEXES, **options):
        self.model = Model(options.get("rooms"))
        self.spaces = [OwnViewSpace(index, **options) for index in indexes]

    @property
    def ids(self):
        return list(self.model.bodies)

    def positions(self, ids):
        return np.array([self.model.bodies[id].position[:2] for id in ids], float).reshape(-1, 2)

    def do(self, method, *arguments, **options):
        for subject in [self.model, *self.spaces]:
            getattr(subject, method)(*arguments, **options)

    def set_or_clear_view(self, id, radius, leave_radius, shape=None):
        if radius is None and (shape or self.model.bodies[id].shape) != "all":
            self.do("clear_view", id)
        else:
            self.do("set_view", id, radius, leave_radius, shape)

    def update(self):
        entered, left = self.model.update()
        seen = in_order(self.model.by_id(self.model.seen))
        expected = [in_order(entered), in_order(left), seen, seen]
        owners = [id for id, body in self.model.bodies.items() if body.camera]
        for space in self.spaces:
            changes = space.update()
            views = np.concatenate([space.camera_pairs(owners), space.visible_pairs(self.ids)])
            found = [*changes, views, space.watcher_pairs(self.ids)]
            for rows, due in zip(found, expected, strict=True):
                assert rows.dtype == np.int64
                assert np.array_equal(rows[np.lexsort(rows.T)], due)
            check_structures(space)
        return entered, left
