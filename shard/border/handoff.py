"""Handoff: an entity changes owner in the commit of one tick, and is adopted on the next.

The store is the truth about who owns it. The old owner also sends the entity straight to the new
one, with its view, so that the new owner can carry on without a gap. If that message is lost, the
entity comes from the store and its client gets a snapshot.
"""

from collections import OrderedDict
from dataclasses import dataclass

from shard.clock import GameTime
from shard.entities.parts import Adoption
from shard.entities.population import Population
from shard.entities.tombstones import MAX_SENT, Tombstones
from shard.interest.removals import Removals
from shard.machine import Envelope, region_address
from shard.messages.border import Handoffs
from shard.messages.storage import Arrival, Record

REMEMBERED_TICKS = 256
"""How long a repeat of a handoff message is recognised. An older one is ignored outright."""

Incoming = tuple[Record, Adoption]


@dataclass
class HandoffLink:
    """Sends departing entities, and takes in each arriving one once, by whichever way is first."""

    _epoch: int
    _horizon: int
    """Messages from before this tick are ignored. It starts at the region's last stored tick, since
    an earlier process can only have adopted what came before that."""
    _population: Population
    _removals: Removals
    _tombstones: Tombstones
    _time: GameTime

    def __post_init__(self) -> None:
        self.stored: list[Arrival] = []
        """The arrivals in the store's last answer."""
        self._adopted: OrderedDict[tuple[int, int], int] = OrderedDict()
        self._direct: dict[int, Incoming] = {}

    def new_owners(self) -> set[int]:
        """The regions that will get `messages` in this tick."""
        return {to for _, to, _ in self._population.departures}.union(self._removals.forwarded)

    def messages(self) -> list[Envelope]:
        """Call it once the tick's frames are encoded."""
        head = self._epoch, self._time.tick
        forwarded = self._removals.forwarded.items()
        batches = {region: Handoffs(*head, [], removals=removals) for region, removals in forwarded}
        for owned, new_owner, record in self._population.departures:
            batch = batches.setdefault(new_owner, Handoffs(*head, []))
            batch.entities.append((record, self._population.pack(owned)))
            if owned.session and not batch.tombstones:
                batch.tombstones = self._tombstones.newest(MAX_SENT)
        return [Envelope(region_address(region), batch) for region, batch in batches.items()]

    def receive(self, message: Handoffs) -> None:
        self._tombstones.learn(message.tombstones)
        self._removals.expect(message.removals)
        for record, packed in message.entities if message.tick >= self._horizon else ():
            if (record.id, record.hop) not in self._adopted:
                self._direct[record.id] = record, Adoption(message.tick, packed=packed)

    def take_arrivals(self) -> list[Incoming]:
        """The entities to adopt on this tick."""
        tick = self._time.tick
        known = {a.record.id: (a.record, Adoption(a.tick)) for a in self.stored}
        due = [(r, past) for r, past in (known | self._direct).values() if past.last_tick < tick]
        self.stored = []
        for record, _ in due:
            self._direct.pop(record.id, None)
            self._adopted[record.id, record.hop] = tick
        self._horizon = max(self._horizon, tick - REMEMBERED_TICKS)
        while self._adopted and next(iter(self._adopted.values())) < self._horizon:
            self._adopted.popitem(last=False)
        return due
