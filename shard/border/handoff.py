"""Handoff: an entity changes owner in the commit of one tick, and is adopted on the next.

The store is the truth about who owns it. The old owner also sends the entity straight to the new
one, with its view, so that the new owner can carry on without a gap. If that message is lost, the
entity comes from the store and its client gets a snapshot.
"""

from collections import OrderedDict
from typing import NamedTuple

from shard.entities.population import Population
from shard.entities.tombstones import MOST_SENT
from shard.frames.pacing import Pacer
from shard.machine import Envelope, region_address
from shard.messages.border import Handoff, Handoffs
from shard.messages.storage import Arrival, Record

REMEMBERED_TICKS = 256
"""How long a repeat of a handoff message is recognised. An older one is ignored outright."""


class Incoming(NamedTuple):
    record: Record
    tick: int
    handoff: Handoff | None


def hand_over(population: Population, pacer: Pacer, epoch: int) -> list[Envelope]:
    """The messages for this tick's departures. Call it once their frames are encoded."""
    batches = {
        new_owner: Handoffs(epoch, population.moment.tick, [], removals=removals)
        for new_owner, removals in population.removals.forwarded.items()
    }
    for resident, new_owner, record in population.departures:
        _, seen = population.sight.in_view(resident.row)
        framed = int(population.table.clients[resident.row]["framed"])
        in_range = population.sight.in_range(resident.row)
        senses = (
            bool(population.table.watched[resident.row]),
            population.sensors.export(resident),
            pacer.pace_of(resident.row),
        )
        batch = batches.setdefault(new_owner, Handoffs(epoch, population.moment.tick, []))
        batch.entities.append(Handoff(record, seen.tobytes(), in_range.tobytes(), framed, *senses))
        if resident.seat and not batch.tombstones:
            batch.tombstones = population.tombstones.newest(MOST_SENT)
    return [Envelope(region_address(new_owner), batch) for new_owner, batch in batches.items()]


class Arrivals:
    """The entities on their way in. Each is given out once, by whichever way it comes first."""

    def __init__(self, last_tick: int) -> None:
        # An earlier process of this region can only have adopted what came before its last tick.
        self._horizon = last_tick
        self._adopted: OrderedDict[tuple[int, int], int] = OrderedDict()
        self._direct: dict[int, Incoming] = {}
        self._stored: list[Arrival] = []

    def from_store(self, arrivals: list[Arrival]) -> None:
        self._stored = arrivals

    def from_peer(self, message: Handoffs) -> None:
        if message.tick < self._horizon:
            return
        for handoff in message.entities:
            record = handoff.record
            if (record.id, record.hop) not in self._adopted:
                self._direct[record.id] = Incoming(record, message.tick, handoff)

    def take(self, tick: int) -> list[Incoming]:
        """Those to adopt on `tick`."""
        known = {a.record.id: Incoming(a.record, a.tick, None) for a in self._stored}
        due = [incoming for incoming in (known | self._direct).values() if incoming.tick < tick]
        self._stored = []
        for incoming in due:
            self._direct.pop(incoming.record.id, None)
            self._adopted[incoming.record.id, incoming.record.hop] = tick
        self._horizon = max(self._horizon, tick - REMEMBERED_TICKS)
        while self._adopted and next(iter(self._adopted.values())) < self._horizon:
            self._adopted.popitem(last=False)
        return due
