"""Bandwidth limits: keeps the baselines and the byte accounts of the clients that have any."""

import math
from dataclasses import dataclass

import numpy as np
from msgspec import msgpack

from shard.arrays import Flags, Floats, Ints, padded, unpacked
from shard.entities.owned import OwnedEntity
from shard.entities.parts import EntityPart
from shard.entities.table import NO_BASELINE, Table
from shard.entities.updates import Updates
from shard.frames import baselines
from shard.frames.baselines import ENTRY, SHOWN, Quota, SendList
from shard.interest.area_of_interest import AreaOfInterest
from shard.messages.players import SNAPSHOT
from shard.settings import WorldSettings

HEADER_BYTES = 4
"""What either transport puts before a frame of up to 64 KiB."""

EMPTY_FRAME_BYTES = 32
MIN_ALLOWANCE = 2 * EMPTY_FRAME_BYTES
"""A tick's bytes under any budget, so that something can be sent."""

EVENT_SHARE = 0.5
EVENT_BURST_SECONDS = 0.2
"""How many seconds of its whole budget a client can save up for events."""

_MIXER = np.uint64(0x9E3779B97F4A7C15)


@dataclass
class BandwidthLimiter(EntityPart):
    _table: Table
    _aoi: AreaOfInterest
    _updates: Updates
    _settings: WorldSettings

    def __post_init__(self) -> None:
        self._entries = np.empty(0, ENTRY)
        self._shown = np.empty(0, SHOWN)
        self._saving: Flags = np.empty(0, np.bool_)
        self._has_baselines = False
        self._arrived: dict[int, bytes] = {}
        """By row: the baseline that came with a handoff."""

    def pack(self, owned: OwnedEntity) -> bytes:
        client = self._table.clients[owned.row]
        if client["first"] == NO_BASELINE:
            return b""
        entries = self._entries[client["first"] : client["last"]].tobytes()
        return msgpack.encode((entries, float(client["credit"]), float(client["event_credit"])))

    def unpack(self, owned: OwnedEntity, packed: bytes) -> None:
        client = self._table.clients[owned.row]
        self._arrived[owned.row], client["credit"], client["event_credit"] = msgpack.decode(packed)

    def select(self, rows: Ints) -> tuple[Ints, Flags]:
        """Pick the rows that need a baseline, and flag those that still get an ordinary frame.

        A client with new limits gets one such frame. One whose limits are gone is caught up once.
        """
        if self._arrived:
            self._add_arrived()
            self._has_baselines = True
        all_clients = self._table.clients
        clients = all_clients.take(rows)
        if not (self._has_baselines or clients["limited"].any()):
            return rows[:0], clients["limited"][:0]
        all_clients["first"] = NO_BASELINE
        snapshots = clients["last_frame"] == SNAPSHOT
        has_baseline = (clients["first"] != NO_BASELINE) & ~snapshots
        chosen = clients["limited"] | has_baseline
        all_clients["first"][rows[has_baseline]] = clients["first"][has_baseline]
        self._has_baselines = bool(chosen.any())
        return rows[chosen], ~(has_baseline | snapshots)[chosen]

    def decide(self, rows: Ints, gets_full_frame: Flags, reserved: Ints) -> SendList:
        """`reserved` is what each of their frames holds already, in bytes."""
        table, settings = self._table, self._settings
        clients = table.clients.take(rows)
        allowance = self._allowance(clients["bytes_per_second"])
        credit = clients["credit"] + allowance
        event_room = clients["event_credit"] + EVENT_SHARE * allowance
        had = clients["first"] != NO_BASELINE
        quota = Quota(
            rows,
            self._centres(rows),
            clients["full_rate_radius"].copy(),
            clients["max_visible"].copy(),
            credit - reserved - EMPTY_FRAME_BYTES - HEADER_BYTES,
            event_room,
            gets_full_frame,
            (clients["last_frame"] == SNAPSHOT)
            & clients["had_view"]
            & (clients["bytes_per_second"] > 0),
            clients["first"] * had,
            clients["last"] * had,
        )
        self._refresh_shown()
        pairs = self._aoi.space.visible_pairs(rows)
        place = np.empty(len(table.id), np.int64)
        place[rows] = np.arange(len(rows))
        seen = baselines.grouped(place[pairs[:, 0]], pairs[:, 1].copy(), len(rows))
        reach = min(settings.view.reach, math.hypot(settings.width, settings.height))
        slowest = math.ceil(settings.tick_rate)
        self._entries, sends, self._saving = baselines.decide(
            quota, self._entries, *seen, self._shown, max(reach, 1.0) / 5, slowest
        )
        table.clients["first"][rows] = np.where(clients["limited"], quota.first, NO_BASELINE)
        table.clients["last"][rows] = quota.last
        table.clients["event_credit"][rows] = np.minimum(
            event_room, EVENT_BURST_SECONDS * clients["bytes_per_second"]
        )
        return sends._replace(client=rows[sends.client])

    def fit_events(self, rows: Ints, positions: Floats, sizes: Ints) -> Flags:
        """For events that no baseline holds: which fit their clients' budgets, nearest first."""
        table = self._table
        distances = ((positions[:, :2] - table.positions[rows, :2]) ** 2).sum(axis=1)
        order = np.lexsort((distances, rows))
        rows, sizes = rows[order], sizes[order]
        earlier = np.cumsum(sizes) - sizes
        earlier -= earlier[rows.searchsorted(rows)]
        budgets, credits = table.clients["bytes_per_second"][rows], table.clients["event_credit"]
        fits = earlier < credits[rows] + EVENT_SHARE * self._allowance(budgets)
        np.subtract.at(credits, rows, sizes * (fits & (budgets > 0)))
        return np.asarray(fits[np.argsort(order)])

    def charge(self, rows: Ints, sizes: Ints) -> None:
        """What is left over is kept only towards an update that is too large for one tick."""
        clients = self._table.clients
        budgets = clients["bytes_per_second"][rows]
        credit = clients["credit"][rows] + self._allowance(budgets) - sizes - HEADER_BYTES
        clients["credit"][rows] = np.clip(credit, -budgets, np.where(self._saving, np.inf, 0))

    def _allowance(self, budgets: Ints) -> Floats:
        share = np.maximum(budgets * self._settings.tick_seconds, MIN_ALLOWANCE)
        return np.where(budgets > 0, share, np.inf)

    def _centres(self, rows: Ints) -> Floats:
        table = self._table
        own, corners = table.positions[rows, :2], table.cameras_of(rows)
        has_camera = (corners[:, 0] <= corners[:, 2])[:, None]
        return np.hstack((own, np.where(has_camera, (corners[:, :2] + corners[:, 2:]) / 2, own)))

    def _refresh_shown(self) -> None:
        table, updates = self._table, self._updates
        self._shown = padded(self._shown, len(table.id))
        shown = self._shown[: len(table.id)]
        baselines.refresh(
            shown, table.id, table.version, table.state_spans, table.public_bytes, table.states
        )
        shown["x"], shown["y"], _ = table.positions.T
        shown["team"] = table.team
        motion = np.zeros(len(shown), np.uint64)
        for name in ("x", "y", "z", "start", "vx", "vy"):
            motion = (motion ^ table.legs[name].view(np.uint64)) * _MIXER
            motion ^= motion >> np.uint64(32)
        shown["motion"] = motion
        for column, by_row in (("change_bytes", updates.changes), ("event_bytes", updates.events)):
            shown[column] = 0
            shown[column][list(by_row)] = [sum(map(len, entries)) for entries in by_row.values()]
        shown["change_bytes"][[*updates.needs_state, *updates.team_changes]] = 0

    def _add_arrived(self) -> None:
        table, parts = self._table, [self._entries]
        end = len(self._entries)
        for row, packed in self._arrived.items():
            entries = unpacked(packed, ENTRY)
            entries["row"] = [table.row_of.get(entity, -1) for entity in entries["id"].tolist()]
            table.clients["first"][row], table.clients["last"][row] = end, end + len(entries)
            parts.append(entries)
            end += len(entries)
        self._entries = np.concatenate(parts)
        self._arrived.clear()
