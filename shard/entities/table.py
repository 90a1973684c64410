"""The columns that hold one row for each entity on this region's part of the map.

A row's number is its id in the area of interest. A removed row keeps its entity id until the
tick's frames are encoded, and is only then reused.
"""

from itertools import chain

import numpy as np
from numpy.typing import NDArray

from shard.arrays import Bytes, Flags, Floats, Ints, Records, padded, roomier
from shard.cameras import Camera, corners
from shard.entities.leg import LEG, Leg
from shard.messages.border import PublicState
from shard.messages.players import SNAPSHOT

FREE, OWNED, GHOST = range(3)

NO_GATEWAY = NO_BASELINE = NO_VERSION = NOT_FILLING = -1

NO_AREA = (1.0, 1.0, 0.0, 0.0)

CLIENT = np.dtype(
    [
        ("gateway", "i8"),
        ("ticket", "i8"),
        ("last_frame", "i8"),  # the tick of its last frame, or SNAPSHOT
        ("applied", "i8"),
        ("new_owner", "i8"),  # the region that owns the player from the next tick on
        ("events_until", "i8"),  # another region has already sent it the events up to this tick
        ("last_snapshot", "i8"),  # the tick of the last that this region has sent it
        ("filling_since", "i8"),  # the tick of a snapshot whose view has yet to fill in
        ("first", "i8"),  # where its baseline starts, or NO_BASELINE
        ("full_rate_radius", "f8"),
        ("max_visible", "i8"),
        ("bytes_per_second", "i8"),
        ("limited", "?"),  # by any of the last three
        ("had_view", "?"),  # before its snapshot, it had a view
    ],
    align=True,
)
NO_CLIENT = (NO_GATEWAY, 0, SNAPSHOT, 0, 0, -1, -1, NOT_FILLING, NO_BASELINE, 0, 0, 0, False, True)


class Table:
    def __init__(self) -> None:
        self.row_of: dict[int, int] = {}
        self.id: Ints = np.empty(0, np.int64)
        self.role: Bytes = np.empty(0, np.uint8)
        self.positions: Floats = np.empty((0, 3))
        self.velocities: NDArray[np.float32] = np.empty((0, 2), np.float32)
        self.facings: NDArray[np.float32] = np.empty(0, np.float32)
        """Like `positions`, these two stay as of the previous tick until the walk."""
        self.legs: Records = np.empty(0, LEG)
        self.version: Ints = np.empty(0, np.int64)
        """How many ticks have changed its public or team properties."""
        self.source: Ints = np.empty(0, np.int64)
        """The region that will report on it next."""
        self.as_of: Ints = np.empty(0, np.int64)
        """The tick of a ghost's newest report."""
        self.in_transit: Flags = np.empty(0, np.bool_)
        """A ghost that has been handed to its source, which has yet to say that it has it."""
        self.asked_reach: Floats = np.empty(0)
        """The reach that an owned watcher asks for, if that is past the ordinary one, or 0."""
        self.reach: Floats = np.empty(0)
        """The reach that it has, which is less until its interest has been mirrored. While game
        code runs, the region has the previous tick's ghosts for that far around it."""
        self.asked_camera: Floats = np.empty((0, 4))
        """The corners of the camera that it asks for, or NO_AREA. Empty until there is a camera."""
        self.camera: Floats = np.empty((0, 4))
        """The corners of the camera that it has."""
        self.kind: Ints = np.empty(0, np.int64)
        self.layer: Ints = np.empty(0, np.int64)
        self.team: Ints = np.empty(0, np.int64)
        self.unseen: Flags = np.empty(0, np.bool_)
        """It only watches."""
        self.view_size: Ints = np.empty(0, np.int64)
        """How many others it sees here."""
        self.player_watchers: Ints = np.empty(0, np.int64)
        """How many players see it here."""
        self.watched: Flags = np.empty(0, np.bool_)
        """For an owned entity: some player, in any region, saw it a tick before the last."""
        self.visibility: Ints = np.empty(0, np.int64)
        """The digest of its visibility."""
        self.clients: Records = np.empty(0, CLIENT)
        self.takes_edits: Flags = np.empty(0, np.bool_)
        """If it has a client: whether that can be sent a property as edits."""
        self.moved: Flags = np.empty(0, np.bool_)
        """Its position changed in this tick."""
        self.leg_changed: Flags = np.empty(0, np.bool_)
        """Its leg changed in this tick."""
        self.state_spans: Ints = np.empty((0, 2), np.int64)
        """Where in `states` its encoded states start and end: for everyone, then for its team."""
        self.public_bytes: Ints = np.empty(0, np.int64)
        """The length of the state for everyone. Only team properties make a second state."""
        self.states: Bytes = np.empty(1024, np.uint8)
        self.added: list[int] = []
        self.removed: list[int] = []
        self._removed_rows: dict[int, int] = {}
        self._states_end = 0
        self._free: list[int] = []

    def add(self, entity: int, role: int, leg: Leg, time: float) -> int:
        if not self._free:
            self._grow()
        row = self.row_of[entity] = self._free.pop()
        self.id[row] = entity
        self.role[row] = role
        self.legs[row] = leg
        self.positions[row] = *leg.at(time), leg.z
        self.facings[row] = leg.facing
        self.version[row], self.as_of[row] = NO_VERSION, -1
        if self.visibility[row]:
            self.visibility[row] = self.layer[row] = self.team[row] = self.unseen[row] = 0
        self.added.append(row)
        return row

    def remove(self, row: int) -> None:
        entity = int(self.id[row])
        self._removed_rows[entity] = self.row_of.pop(entity)
        self.disown(row, FREE)
        self.removed.append(row)

    def count(self, role: int) -> int:
        return int(np.count_nonzero(self.role == role)) if self.row_of else 0

    def last_row_of(self, entity: int) -> int:
        """Its row, even if that was removed in this tick, or -1."""
        return self.row_of.get(entity, self._removed_rows.get(entity, -1))

    def allied(self, watchers: Ints, rows: Ints) -> Flags:
        """For each pair, whether the watcher is shown any team properties."""
        teams = self.team[rows]
        same: Flags = (teams != 0) & (teams == self.team[watchers])
        return same & self.has_team_state(rows)

    def has_team_state(self, rows: Ints) -> Flags:
        spans = self.state_spans.take(rows, axis=0)
        longer: Flags = spans[:, 1] - spans[:, 0] > self.public_bytes[rows]
        return longer

    def disown(self, row: int, role: int) -> None:
        self.role[row] = role
        self.asked_reach[row] = self.reach[row] = 0
        self.set_cameras(row, None, None)
        self.clients[row] = NO_CLIENT

    def set_cameras(self, row: int, asked: Camera | None, given: Camera | None) -> None:
        if asked or given or len(self.camera):
            self._fit_cameras()
            self.asked_camera[row] = corners(asked) if asked else NO_AREA
            self.camera[row] = corners(given) if given else NO_AREA

    def leg(self, row: int) -> Leg:
        return Leg._make(self.legs.item(row))

    def set_leg(self, row: int, leg: Leg) -> None:
        if self.legs[row].item() != leg:
            self.legs[row] = leg
            self.leg_changed[row] = True

    def state(self, row: int) -> tuple[bytes, bytes]:
        start, end = self.state_spans[row].tolist()
        both, split = self.states[start:end].tobytes(), self.public_bytes[row]
        return both[:split], both[split:]

    def snapshot(self, row: int) -> PublicState:
        motion = tuple(self.positions[row].tolist()), tuple(self.velocities[row].tolist())
        return PublicState(int(self.kind[row]), self.state(row)[0], *motion, self.facings.item(row))

    def set_state(self, row: int, states: tuple[bytes, bytes], version: int) -> None:
        state, self.public_bytes[row] = states[0] + states[1], len(states[0])
        if self._states_end + len(state) > len(self.states):
            self._compact_states(len(state))
        start, self._states_end = self._states_end, self._states_end + len(state)
        self.states.data[start : self._states_end] = state
        self.state_spans[row] = start, self._states_end
        self.version[row] = version

    def set_states(
        self, rows: list[int], states: list[tuple[bytes, bytes]], versions: list[int]
    ) -> None:
        """`set_state` for many different rows at once."""
        parts = [*chain.from_iterable(states)]
        joined, lengths = b"".join(parts), np.fromiter(map(len, parts), np.int64, len(parts))
        if self._states_end + len(joined) > len(self.states):
            self._compact_states(len(joined))
        start, self._states_end = self._states_end, self._states_end + len(joined)
        self.states.data[start : self._states_end] = joined
        places, ends = np.array(rows), start + lengths.cumsum()
        self.state_spans[places, 0] = ends[::2] - lengths[::2]
        self.state_spans[places, 1] = ends[1::2]
        self.public_bytes[places], self.version[places] = lengths[::2], versions

    def end_tick(self) -> None:
        if self.removed:
            self.id[self.removed] = -1
            self.state_spans[self.removed] = 0
            self._free += self.removed
        self.added, self.removed, self._removed_rows = [], [], {}
        self.moved[:] = self.leg_changed[:] = False

    def check_invariants(self) -> None:
        used = np.flatnonzero(self.role != FREE)
        rows = dict(zip(self.id[used].tolist(), used.tolist(), strict=True))
        assert rows == self.row_of, "the used rows and `row_of` do not match"
        assert len(used) + len(self.removed) + len(self._free) == len(self.id), "a row has leaked"
        assert self.player_watchers.min(initial=0) >= 0, "an entity left a view that it was not in"
        assert not self.player_watchers[self._free].any(), "a free row is still in a view"
        connected = self.clients["gateway"] != NO_GATEWAY
        assert (self.role[connected] == OWNED).all(), "a ghost has a client"

    def _compact_states(self, room: int) -> None:
        starts = self.state_spans[:, 0]
        lengths = self.state_spans[:, 1] - starts
        ends = np.cumsum(lengths)
        self._states_end = used = int(ends[-1])
        kept = self.states[np.arange(used) + np.repeat(starts - (ends - lengths), lengths)]
        self.states = padded(kept, 2 * (used + room) + 1024)
        self.state_spans = np.column_stack((ends - lengths, ends))

    def _fit_cameras(self) -> None:
        self.asked_camera = padded(self.asked_camera, len(self.id), NO_AREA)
        self.camera = padded(self.camera, len(self.id), NO_AREA)

    def _grow(self) -> None:
        old = len(self.id)
        size = max(64, roomier(old))
        self.id = padded(self.id, size, -1)
        self.clients = padded(self.clients, size, NO_CLIENT)
        if len(self.camera):
            self._fit_cameras()
        for name, column in vars(self).items():
            if isinstance(column, np.ndarray) and name not in ("states", "camera", "asked_camera"):
                setattr(self, name, padded(column, size))
        self._free += range(size - 1, old - 1, -1)
