"""What a region tells the coordinator about its load, and an operator about itself."""

import inspect
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import msgspec
import numpy as np

from shard.arrays import Floats
from shard.clock import GameTime
from shard.entities.owned import EntitiesById, OwnedEntity
from shard.entities.table import NO_GATEWAY, OWNED, Table
from shard.entities.table_rows import TableRows
from shard.interest.area_of_interest import AreaOfInterest
from shard.json_values import as_json
from shard.machine import Address, Envelope
from shard.messages.calls import AskExternals, AskOnline
from shard.messages.operation import Examine, Examined, Load
from shard.messages.storage import Record
from shard.players.logins import PendingLogins
from shard.runtime.effects import Effects
from shard.schema.encoding import pack, pack_value, unpack
from shard.schema.errors import GameError
from shard.schema.kinds import Kinds
from shard.schema.tables import key_of
from shard.stats import ShardStats

CLIENT_COST, WATCHER_COST = 10.0, 0.1
"""Added to every entity's cost of 1. Only a first guess: the balancer goes by measured load."""

SHOWN_ROWS = 10

SHOWN_BYTES = 128 * 1024
"""How much an inspector is shown of one entity's properties and tables."""


def load_of(
    table: Table, points: Floats, map_version: int, stats: ShardStats, sample_size: int
) -> Load:
    """`points` are the rows' positions on the plane."""
    owned = np.flatnonzero(table.role == OWNED)
    connected = table.clients["gateway"][owned] != NO_GATEWAY
    cost = 1 + CLIENT_COST * connected + WATCHER_COST * table.player_watchers[owned]
    step = math.ceil(len(owned) / sample_size) or 1
    sample = np.column_stack((points[owned[::step], :2], cost[::step]))
    rows = ((table.row_of.get(entity), share) for entity, share in stats.slow_entities.items())
    slow = [(*points[row, :2], share) for row, share in rows if row is not None]
    packed, packed_slow = (np.array(each, "<f4").tobytes() for each in (sample, slow))
    estimate = float(cost.sum())
    return Load(
        map_version, stats.load, len(owned), packed, estimate, packed_slow, stats.handler_share
    )


def totals_of(stats: ShardStats, epoch: int, now: float) -> dict[str, Any]:
    """A profile is the difference between two of these."""
    methods = {".".join(key): (t.calls, t.seconds) for key, t in stats.method_totals.items()}
    clock = {"epoch": epoch, "time": now, "ticks": stats.ticks}
    return clock | {"phases": dict(stats.phase_seconds), "handlers": methods}


@dataclass
class Examiner:
    _entities: EntitiesById
    _logins: PendingLogins
    _loading: EntitiesById
    _kinds: Kinds
    _effects: Effects
    _table: Table
    _aoi: AreaOfInterest
    _region: int
    _time: GameTime
    questions: list[tuple[Address, Examine | AskOnline | AskExternals]] = field(
        default_factory=list
    )

    def answers(self) -> list[Envelope]:
        questions, self.questions = self.questions, []
        found = ((asker, asked.nonce, self._answer(asked)) for asker, asked in questions)
        return [Envelope(asker, Examined(nonce, facts)) for asker, nonce, facts in found if facts]

    def packed_facts(self, subject: OwnedEntity | Record) -> bytes:
        """For an inspector: as msgpack, which keeps the values as a client has them."""
        try:
            is_stored = isinstance(subject, Record)
            owned = (
                OwnedEntity.from_record(subject, self._kinds)
                if isinstance(subject, Record)
                else subject
            )
        except GameError as error:
            return pack({"refusal": f"entity {subject.id} cannot be loaded: {error}"})
        facts = _outline(owned, None if is_stored else self._region, self._aoi, self._time.now)
        facts |= {"properties": {}, "tables": {}, "left_out": []}
        built_in, bytes_left = owned.kind.built_in, SHOWN_BYTES
        own = {name: value for name, value in owned.props.items() if name not in built_in}
        for part, values in (("properties", own), ("tables", owned.tables or {})):
            for name, value in values.items():
                if bytes_left <= 0:
                    facts["left_out"].append(name)
                    continue
                packed = pack_value(_about_table(value) if part == "tables" else value)
                facts[part][name], bytes_left = msgspec.Raw(packed), bytes_left - len(packed)
        facts["properties"] |= {n: msgspec.Raw(pack_value(owned.prop(n))) for n in built_in}
        return msgspec.msgpack.encode(facts, enc_hook=repr)

    def _answer(self, asked: Examine | AskOnline | AskExternals) -> dict[str, Any] | None:
        if isinstance(asked, AskOnline):
            return {"players": self._players_after(asked.after)[: asked.most]}
        if isinstance(asked, AskExternals):
            services = {k.name: k.cls.named().kind for k in self._kinds if k.is_service}
            return {"handlers": [*externals_of(self._kinds)], "services": services}
        if owned := self._entities.get(asked.entity):
            if asked.kick is not None:
                self._effects.kick(owned, asked.kick)
            return facts_about(owned, self._region, self._aoi, self._time.now)
        if owned := self._loading.get(asked.entity):
            return facts_about(owned, self._region, self._aoi, self._time.now) | {"loading": True}
        owned = self._logins.player(asked.entity)
        try:
            owned = OwnedEntity.from_record(asked.record, self._kinds) if asked.record else owned
        except GameError as error:
            return {"refusal": f"entity {asked.entity} cannot be loaded: {error}"}
        return facts_about(owned, None, self._aoi, self._time.now) if owned else None

    def _players_after(self, after: int) -> list[tuple[int, bool]]:
        """Each with whether it is connected."""
        table, numbers = self._table, [kind.number for kind in self._kinds if kind.is_player]
        rows = (table.role == OWNED) & np.isin(table.kind, numbers) & (table.id > after)
        return [(e, self._entities[e].connected) for e in sorted(table.id[rows].tolist())]


def externals_of(kinds: Kinds) -> Iterator[dict[str, Any]]:
    for kind in kinds:
        for name, handler in kind.externals.items():
            described = {"class": kind.name, "handler": name, "doc": inspect.getdoc(handler.method)}
            yield described | {"arguments": handler.check.json_schema()}


def facts_about(
    owned: OwnedEntity, region: int | None, aoi: AreaOfInterest, now: float
) -> dict[str, Any]:
    """A logged-out player has no region."""
    facts = _outline(owned, region, aoi, now)
    facts["properties"] = unpack(pack_value(owned.kind.built_in | owned.props))
    if owned.tables:
        facts["tables"] = {name: _about_table(rows) for name, rows in owned.tables.items()}
    plain: dict[str, Any] = as_json(facts)
    return plain


def _outline(
    owned: OwnedEntity, region: int | None, aoi: AreaOfInterest, now: float
) -> dict[str, Any]:
    """All but its properties and tables."""
    session = None if region is None else owned.session
    facts = {"id": owned.id, "kind": owned.kind.name, "region": region}
    if owned.zone.instance or not owned.kind.is_service:
        facts |= owned.zone._asdict()
    if not owned.kind.is_service:
        leg = owned.leg.as_of(now)
        facts |= {
            "position": (*leg.at(now), leg.z),
            "velocity": (leg.vx, leg.vy),
            "facing": leg.facing,
            "view": owned.view,
            "sees": 0 if region is None else len(aoi.seen_by(owned.row)),
            "groups": owned.groups,
        }
    if owned.kind.is_player:
        facts["channels"] = list(owned.channels or ())
    if session is not None:
        facts["session"] = {
            "gateway": session.gateway,
            "inputs_applied": session.applied,
            "calls_waiting": len(session.waiting),
        }
    facts["timers"] = [
        {"method": timer.method, "in": round(timer.due - now, 3), "every": timer.period}
        for timer in owned.timers
    ]
    return facts


def _about_table(rows: TableRows) -> dict[str, Any]:
    """Its first keys and rows are shown as they are stored, which runs no game code."""
    keys = map(key_of, rows.indexes[0].islice(0, SHOWN_ROWS))
    first = [(unpack(key), unpack(found[0])) for key in keys if (found := rows.get(key))]
    return {"rows": len(rows), "first": first}
