"""Bandwidth limits: keeps the ledgers and the byte accounts of the clients that have any."""

import math

import numpy as np

from shard.arrays import Flags, Floats, Ints, padded, unpacked
from shard.entities.population import Population
from shard.entities.table import NO_LEDGER
from shard.frames import ledger
from shard.frames.ledger import ENTRY, SHOWN, Orders, Quota
from shard.messages.border import Pace
from shard.messages.play import SNAPSHOT

HEADER_BYTES = 4
"""What either transport puts before a frame of up to 64 KiB."""

EMPTY_FRAME_BYTES = 32
LEAST_ALLOWANCE = 2 * EMPTY_FRAME_BYTES
"""A tick's bytes under any budget, so that something can be sent."""

EVENT_SHARE = 0.5
EVENT_BURST_SECONDS = 0.2
"""Of the whole budget: what a quiet spell saves up for events."""

_MIXER = np.uint64(0x9E3779B97F4A7C15)


class Pacer:
    def __init__(self, population: Population) -> None:
        self._population = population
        self._entries = np.empty(0, ENTRY)
        self._shown = np.empty(0, SHOWN)
        self._saving: Flags = np.empty(0, np.bool_)
        self._carried: dict[int, bytes] = {}

    def carry(self, row: int, pace: Pace) -> None:
        """Go on from where another region left this client."""
        client = self._population.table.clients[row]
        self._carried[row], client["credit"], client["event_credit"] = pace

    def pace_of(self, row: int) -> Pace | None:
        client = self._population.table.clients[row]
        if client["first"] == NO_LEDGER:
            return None
        entries = self._entries[client["first"] : client["last"]].tobytes()
        return Pace(entries, float(client["credit"]), float(client["event_credit"]))

    def select(self, framed: Ints) -> tuple[Ints, Flags]:
        """Those of these rows that are to have a ledger, and which get an ordinary frame even so.

        One whose limits are new gets that once, and one whose limits are gone is caught up once.
        """
        if self._carried:
            self._take_carried()
        all_clients = self._population.table.clients
        clients = all_clients.take(framed)
        all_clients["first"] = NO_LEDGER
        afresh = clients["framed"] == SNAPSHOT
        has_ledger = (clients["first"] != NO_LEDGER) & ~afresh
        chosen = clients["limited"] | has_ledger
        all_clients["first"][framed[has_ledger]] = clients["first"][has_ledger]
        return framed[chosen], ~(has_ledger | afresh)[chosen]

    def decide(self, rows: Ints, is_told_all: Flags, reserved: Ints) -> Orders:
        """`reserved` is what each of their frames holds already, in bytes."""
        table, settings = self._population.table, self._population.settings
        clients = table.clients.take(rows)
        allowance = self._allowance(clients["bytes_per_second"])
        credit = clients["credit"] + allowance
        event_room = clients["event_credit"] + EVENT_SHARE * allowance
        had = clients["first"] != NO_LEDGER
        quota = Quota(
            rows,
            self._eyes(rows),
            clients["full_rate_radius"].copy(),
            clients["max_visible"].copy(),
            credit - reserved - EMPTY_FRAME_BYTES - HEADER_BYTES,
            event_room,
            is_told_all,
            (clients["framed"] == SNAPSHOT)
            & clients["recalls"]
            & (clients["bytes_per_second"] > 0),
            clients["first"] * had,
            clients["last"] * had,
        )
        self._show()
        pairs = self._population.sight.space.visible_pairs(rows)
        place = np.empty(len(table.id), np.int64)
        place[rows] = np.arange(len(rows))
        seen = ledger.grouped(place[pairs[:, 0]], pairs[:, 1].copy(), len(rows))
        reach = min(settings.view.reach, math.hypot(settings.width, settings.height))
        slowest = math.ceil(settings.tick_rate)
        self._entries, orders, self._saving = ledger.decide(
            quota, self._entries, *seen, self._shown, max(reach, 1.0) / 5, slowest
        )
        table.clients["first"][rows] = np.where(clients["limited"], quota.first, NO_LEDGER)
        table.clients["last"][rows] = quota.last
        table.clients["event_credit"][rows] = np.minimum(
            event_room, EVENT_BURST_SECONDS * clients["bytes_per_second"]
        )
        return orders._replace(client=rows[orders.client])

    def fit_events(self, rows: Ints, positions: Floats, sizes: Ints) -> Flags:
        """For events that no ledger holds: which fit their clients' budgets, nearest first."""
        table = self._population.table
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
        clients = self._population.table.clients
        budgets = clients["bytes_per_second"][rows]
        credit = clients["credit"][rows] + self._allowance(budgets) - sizes - HEADER_BYTES
        clients["credit"][rows] = np.clip(credit, -budgets, np.where(self._saving, np.inf, 0))

    def _allowance(self, budgets: Ints) -> Floats:
        share = np.maximum(budgets * self._population.settings.tick_seconds, LEAST_ALLOWANCE)
        return np.where(budgets > 0, share, np.inf)

    def _eyes(self, rows: Ints) -> Floats:
        table = self._population.table
        own, corners = table.positions[rows, :2], table.cameras_of(rows)
        filming = (corners[:, 0] <= corners[:, 2])[:, None]
        return np.hstack((own, np.where(filming, (corners[:, :2] + corners[:, 2:]) / 2, own)))

    def _show(self) -> None:
        table, news = self._population.table, self._population.news
        self._shown = padded(self._shown, len(table.id))
        shown = self._shown[: len(table.id)]
        ledger.refresh(
            shown, table.id, table.version, table.state_spans, table.public_bytes, table.states
        )
        shown["x"], shown["y"], _ = table.positions.T
        shown["team"] = table.team
        motion = np.zeros(len(shown), np.uint64)
        for name in ("x", "y", "z", "start", "vx", "vy"):
            motion = (motion ^ table.legs[name].view(np.uint64)) * _MIXER
            motion ^= motion >> np.uint64(32)
        shown["motion"] = motion
        for column, by_row in (("change_bytes", news.changes), ("event_bytes", news.events)):
            shown[column] = 0
            shown[column][list(by_row)] = [sum(map(len, entries)) for entries in by_row.values()]
        shown["change_bytes"][[*news.restated, *news.team_changes]] = 0

    def _take_carried(self) -> None:
        table, parts = self._population.table, [self._entries]
        end = len(self._entries)
        for row, packed in self._carried.items():
            entries = unpacked(packed, ENTRY)
            entries["row"] = [table.row_of.get(entity, -1) for entity in entries["id"].tolist()]
            table.clients["first"][row], table.clients["last"][row] = end, end + len(entries)
            parts.append(entries)
            end += len(entries)
        self._entries = np.concatenate(parts)
        self._carried.clear()
