"""What a region tells the coordinator about its load, and an operator about one entity."""

import math
from typing import Any

import msgspec
import numpy as np

from shard.entities.population import Population
from shard.entities.resident import Resident
from shard.entities.table import NO_GATEWAY, OWNED
from shard.messages.operation import Load

SAMPLE = 1024

CLIENT_COST, WATCHER_COST = 10.0, 0.1
"""Beside the 1 of any entity. Only a first guess: the balancer goes by measured load."""


def load_of(population: Population, load: float) -> Load:
    table = population.table
    owned = np.flatnonzero(table.role == OWNED)
    rows = owned[:: math.ceil(len(owned) / SAMPLE) or 1]
    connected = table.clients["gateway"][rows] != NO_GATEWAY
    cost = 1 + CLIENT_COST * connected + WATCHER_COST * table.audience[rows]
    sample = np.column_stack((table.positions[rows, :2], cost)).astype("<f4")
    return Load(population.territory.newest.version, load, len(owned), sample.tobytes())


def facts_about(population: Population, resident: Resident) -> dict[str, Any]:
    now, seat = population.moment.now, resident.seat
    facts = {"id": resident.id, "kind": resident.kind.name, "region": population.region}
    if not resident.kind.is_service:
        leg = resident.leg.as_of(now)
        facts |= {
            "position": (*leg.at(now), leg.z),
            "velocity": (leg.vx, leg.vy),
            "view": resident.view,
            "sees": len(population.sight.seen_by(resident.row)),
            "groups": resident.groups,
        }
    if seat is not None:
        facts["session"] = {
            "gateway": seat.gateway,
            "inputs_applied": seat.applied,
            "calls_waiting": len(seat.waiting),
        }
    facts["timers"] = [
        {"method": timer.method, "in": round(timer.due - now, 3), "every": timer.period}
        for timer in resident.timers
    ]
    facts["properties"] = _with_text_keys(resident.kind.built_in | resident.props)
    plain: dict[str, Any] = msgspec.to_builtins(facts, str_keys=True, enc_hook=repr)
    return plain


def _with_text_keys(value: Any) -> Any:
    """JSON has no other keys, and msgspec converts only numbers."""
    if isinstance(value, dict):
        return {
            key if isinstance(key, str) else str(key): _with_text_keys(part)
            for key, part in value.items()
        }
    return [_with_text_keys(part) for part in value] if isinstance(value, list | tuple) else value
