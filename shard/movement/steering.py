"""Moves the players whose clients steer them. No Python runs for a step.

Only a player that may steer has a *place* in the arrays here. It is *steered* from its first step
until the game gives it a walk, a teleport or a stop, and its next step then takes over again.
"""

import math
from collections import deque
from collections.abc import Callable, Collection, Iterator
from typing import Any

import numpy as np

from shard.arrays import Bytes, Ints, Records, padded, roomier, unpacked
from shard.clock import GameTime
from shard.entities.course import Steered
from shard.entities.layers import Layers
from shard.entities.leg import LEG, Leg
from shard.entities.next_commit import WALK_SAVED_WITHIN, NextCommit
from shard.entities.owned import OFF_MAP, OwnedEntity
from shard.entities.parts import Adoption, EntityPart
from shard.entities.table import NO_GATEWAY, Table
from shard.messages.players import SNAPSHOT, Inputs
from shard.messages.steering import MAX_STEPS, STEPS_HEAD, steps_ahead
from shard.movement import steps
from shard.movement.grounds import by_ground
from shard.movement.steps import STEERER, Steps
from shard.movement.walls import cell_size
from shard.settings import WorldSettings
from shard.stats import ShardStats
from shard.terrain import Point, Terrain, search_arrays
from shard.terrain.paths import NO_TERRAIN

MAX_UNREAD_BYTES = 8_000_000
"""Older messages are dropped beyond this. Each later one repeats their steps."""

_NOBODY = 0

_PROGRESS = np.dtype(
    [("done", "<u4"), ("x", "<f8"), ("y", "<f8"), ("speed", "<f8"), ("allowed", "?")]
)

_STORED = np.dtype(
    [("leg", LEG), ("head", "S3"), ("step", ">u4"), *zip("mxny", ["u1", ">f8"] * 2, strict=True)]
)
"""A leg, and a `Steered` as msgpack has it."""


class PlayerSteering(EntityPart):
    def __init__(
        self,
        table: Table,
        layers: Layers,
        settings: WorldSettings,
        stats: ShardStats,
        time: GameTime,
    ) -> None:
        self._table, self._layers, self._settings = table, layers, settings
        self._stats, self._time = stats, time
        self._states: Records = np.zeros(0, STEERER)
        self._queues: Steps = np.zeros((0, MAX_STEPS, 3), np.int16)
        self._places: dict[int, int] = {}
        """By row."""
        self._free: list[int] = []
        self._by_id: tuple[Ints, Ints] | None = None
        """The players' ids in order, and their places."""
        self._unread: deque[tuple[bytes, bytes]] = deque()
        self._unread_bytes = 0
        self._last_tick = time.tick

    def receive(self, inputs: Inputs) -> None:
        if inputs.steps:
            self._unread.append((inputs.step_heads, inputs.steps))
            self._unread_bytes += len(inputs.step_heads) + len(inputs.steps)
            while self._unread_bytes > MAX_UNREAD_BYTES and len(self._unread) > 1:
                self._unread_bytes -= sum(map(len, self._unread.popleft()))

    def refresh(self, owned: OwnedEntity) -> None:
        """Take up a player's speed, and whether it may steer."""
        settings, row = self._settings, owned.row
        allowed = settings.direct if owned.may_steer is None else owned.may_steer
        is_needed = allowed or row in self._places or isinstance(owned.own_course, Steered)
        if row != OFF_MAP and is_needed:
            place = self._places[row] if row in self._places else self._add(owned)
            state, speed = self._states[place], self.speed_of(owned)
            if speed > state["speed"]:  # steps that were held back must not escape a root or a slow
                state["credit"] = int(state["credit"] * state["speed"] / speed)
            state["speed"], state["allowed"], state["untold"] = speed, allowed, True

    def speed_of(self, owned: OwnedEntity) -> float:
        return float(min(owned.prop("speed"), self._settings.max_speed))

    def start(self, owned: OwnedEntity, course: Steered) -> None:
        state = self._states[self._places[owned.row]]
        state["x"], state["y"], state["steered"], owned.steered_by = course.x, course.y, True, self

    def take_over(self, owned: OwnedEntity) -> None:
        """Its steps begin now. Any ticks that were skipped, it may have spent on another walk."""
        state = self._states[self._places[owned.row]]
        state["last_tick"], state["credit"] = self._time.tick - 1, 0

    def end_all(self, rows: list[int]) -> None:
        if self._places and (places := [self._places[r] for r in rows if r in self._places]):
            self._states["steered"][places], self._states["save_at"][places] = False, math.inf

    def leg(self, row: int) -> Leg:
        return self._table.leg(row)

    def with_progress(self, row: int, course: Any) -> Steered:
        state = self._states[self._places[row]]
        return Steered(int(state["done"]), float(state["x"]), float(state["y"]))

    def saved(self, row: int) -> None:
        self._states["save_at"][self._places[row]] = math.inf

    def take_in(self, teleporting: Collection[OwnedEntity]) -> None:
        """Queue the steps that have come. Call it once the table has this tick's connections."""
        unread, self._unread, self._unread_bytes = self._unread, deque(), 0
        if not self._places:
            return
        states, (ids, places) = self._states, self._players()
        tickets = self._table.clients["ticket"][states["row"][places]]
        if (is_new := tickets != states["ticket"][places]).any():
            # A new connection sends again what it still wants, and a new session wants none of it.
            renewed = places[is_new]
            states["ticket"][renewed] = tickets[is_new]
            for number in ("newest", "last_walking", "last_turning"):
                states[number][renewed] = states["done"][renewed]
        states["waits"] = False
        states["waits"][[self._places[o.row] for o in teleporting if o.row in self._places]] = True
        heads, data = (b"".join(part[side] for part in unread) for side in (0, 1))
        given = unpacked(data, np.int16).reshape(-1, 3)
        steps.take_in(unpacked(heads, STEPS_HEAD), given, ids, places, states, self._queues)

    def asking(self) -> Iterator[tuple[int, Point | None, bool]]:
        """Those whose steps cannot run as they are: each one's id, a direction that it has
        waiting, and whether it is in a wall. Those that only turn have no direction."""
        if not self._places:
            return
        states, done = self._states, self._states["done"]
        walks = (states["last_walking"] > done) & (states["speed"] > 0)
        stands = self._table.legs["until"][states["row"]] == math.inf
        turns = (states["last_turning"] > done) & stands & ~states["steered"]
        asks = turns | (walks & (~states["steered"] | states["in_wall"]))
        asks &= (states["newest"] > done) & states["allowed"] & ~states["waits"]
        for place in np.flatnonzero(asks & (states["ask_at"] <= self._time.now)).tolist():
            state, way = states[place], None
            if walks[place]:
                dx, dy, _ = self._queues[place, state["last_walking"] % MAX_STEPS].tolist()
                way = dx / (length := math.hypot(dx, dy) or 1.0), dy / length
            if way and state["in_wall"]:
                state["ask_at"] = self._time.now + 0.5  # the way out is slow to look for
            yield int(state["id"]), way, bool(state["in_wall"])

    def run(self, terrain_of: Callable[[int], Terrain | None]) -> None:
        table, time, settings = self._table, self._time, self._settings
        ticks, self._last_tick = time.tick - self._last_tick, time.tick
        if not self._places:
            return
        (_, places), counts = self._players(), np.zeros(2, np.int64)
        # The halo has room for two steps at `max_speed` in two ticks, and a hurry makes three.
        limits = ticks, steps_ahead(settings.tick_rate), settings.max_speed * 2 / 3
        layers = table.layer[self._states["row"][places]]
        for terrain, size, is_here in by_ground(layers, self._layers, terrain_of):
            walls = (search_arrays(terrain), cell_size(terrain)) if terrain else (NO_TERRAIN, 1.0)
            steps.run(
                places[is_here],
                (self._states, self._queues, counts),
                (table.legs, table.leg_changed),
                (*walls, float(size.width), float(size.height)),
                (time.before, time.now, float(settings.tick_rate)),
                limits,
            )
        self._stats.steering_steps += int(counts[0])
        self._stats.steering_stalls += int(counts[1])

    def store_walks(self, commit: NextCommit) -> None:
        if not self._places:
            return
        until = self._time.now + WALK_SAVED_WITHIN * commit.stores_every_walk
        places = np.flatnonzero(self._states["save_at"] <= until)
        self._states["save_at"][places] = math.inf
        states, stored = self._states[places], np.empty(len(places), _STORED)
        stored["leg"], stored["step"] = self._table.legs[states["row"]], states["done"]
        stored["head"], stored["m"], stored["n"] = b"\x94\x03\xce", 0xCB, 0xCB
        stored["x"], stored["y"] = states["x"], states["y"]
        packed = stored.view(f"V{_STORED.itemsize}").tolist()
        commit.store_packed_walks(zip(states["id"].tolist(), packed, strict=True))

    def take_progress(self) -> tuple[Ints, Bytes] | None:
        """The rows whose frames are to tell of their steering, and a packed PROGRESS for each."""
        if not self._places:
            return None
        table, (_, places), states = self._table, self._players(), self._states
        rows = states["row"][places]
        is_due = states["untold"][places] | (table.clients["last_frame"][rows] == SNAPSHOT)
        is_due &= table.takes_edits[rows] & (table.clients["gateway"][rows] != NO_GATEWAY)
        states["untold"], places = False, places[is_due]
        progress = np.empty(len(places), _PROGRESS)
        for name in _PROGRESS.names or ():
            progress[name] = states[name][places]
        return rows[is_due], progress.view(np.uint8)

    def place(self, owned: OwnedEntity, adoption: Adoption) -> None:
        if owned.session:
            self.refresh(owned)

    def release(self, owned: OwnedEntity) -> None:
        if (place := self._places.pop(owned.row, None)) is not None:
            self._clear(place)
            self._free.append(place)

    def pack(self, owned: OwnedEntity) -> bytes:
        """With its waiting steps, so that it walks on over the border without a stall."""
        if (place := self._places.get(owned.row)) is None:
            return b""
        return bytes(self._states[place].tobytes() + self._queues[place].tobytes())

    def unpack(self, owned: OwnedEntity, packed: bytes) -> None:
        if (place := self._places.get(owned.row)) is not None:
            state = unpacked(packed[: STEERER.itemsize], STEERER)
            state["row"], state["steered"], state["save_at"] = owned.row, False, math.inf
            self._states[place] = state[0]
            self._queues[place] = unpacked(packed[STEERER.itemsize :], np.int16).reshape(-1, 3)
            self.refresh(owned)

    def check_invariants(self) -> None:
        states = self._states[[*self._places.values()]]
        assert states["row"].tolist() == [*self._places], "a place has another row"
        assert (states["id"] == self._table.id[states["row"]]).all(), "a place has another player"
        waiting = states["newest"] - states["done"]
        assert ((waiting >= 0) & (waiting <= MAX_STEPS)).all(), f"{waiting} steps are waiting"

    def _add(self, owned: OwnedEntity) -> int:
        if not self._free:
            old, size = len(self._states), max(16, roomier(len(self._states)))
            self._states, self._queues = padded(self._states, size), padded(self._queues, size)
            self._free += range(size - 1, old - 1, -1)
            self._clear(slice(old, size))
        place = self._places[owned.row] = self._free.pop()
        self._clear(place)
        state, course = self._states[place], owned.own_course
        state["id"], state["row"], state["cushion"] = owned.id, owned.row, 1
        state["done"] = state["newest"] = course.step if isinstance(course, Steered) else 0
        return place

    def _clear(self, places: int | slice) -> None:
        self._states[places], self._by_id = 0, None
        self._states["save_at"][places] = math.inf

    def _players(self) -> tuple[Ints, Ints]:
        if self._by_id is None:
            ids = self._states["id"]
            places = np.argsort(ids)[np.count_nonzero(ids == _NOBODY) :]
            self._by_id = ids[places], places
        return self._by_id
