"""The entities that a region owns, and the one way in which they enter and leave it.

A handoff, a logout and a spawn across the border all go through `export`. A handoff, a login and
the recovery from a crash all go through `adopt`. Both leave the details to the `EntityPart`s.
"""

from dataclasses import dataclass

import numpy as np

from shard.clock import GameTime
from shard.entities.leg import Leg
from shard.entities.next_commit import NextCommit
from shard.entities.owned import OFF_MAP, RELOCATE, EntitiesById, OwnedEntity
from shard.entities.parts import Adoption, EntityPart
from shard.entities.table import GHOST, OWNED, Table
from shard.entities.territory import Territory
from shard.messages.storage import Record

_SPAWNED = Adoption()


@dataclass
class Population:
    _table: Table
    _territory: Territory
    _next_commit: NextCommit
    _time: GameTime

    def __post_init__(self) -> None:
        self.entities: dict[int, OwnedEntity] = {}
        self.set_aside: set[int] = set()
        """Owned entities that the game's code cannot load, or that keep crashing it."""
        self.parts: list[EntityPart] = []
        self.add_parts()
        self.departures: list[tuple[OwnedEntity, int, Record]] = []
        """The exported entities that this tick still shows, each with its new owner and record."""
        self._unplaced: dict[int, tuple[OwnedEntity, Adoption]] = {}

    def add_parts(self, *parts: EntityPart) -> None:
        self.parts += parts
        # Loading a region calls these for every entity, and most parts have nothing to do.
        self._restores = [
            p.restore for p in self.parts if type(p).restore is not EntityPart.restore
        ]
        self._places = [p.place for p in self.parts if type(p).place is not EntityPart.place]

    def spawn(self, owned: OwnedEntity, adoption: Adoption = _SPAWNED) -> None:
        """Own a new entity. `place_new` will put it on the map."""
        self.entities[owned.id] = owned
        if not owned.kind.is_service:
            self._unplaced[owned.id] = owned, adoption

    def destroy(self, owned: OwnedEntity) -> None:
        self._remove(owned)
        self._next_commit.delete(owned.id)

    def adopt(self, owned: OwnedEntity, adoption: Adoption) -> None:
        """Own an entity that has been loaded from its record."""
        self.spawn(owned, adoption)
        for restore in self._restores:
            restore(owned, adoption)

    def export(self, owned: OwnedEntity, new_owner: int | None) -> None:
        """Give an entity to another region in this tick's commit, or to none at a logout."""
        for part in self.parts:
            part.save(owned, new_owner)
        owned.hop += new_owner is not None
        record = owned.to_record(new_owner)
        self._next_commit.store_last(record)
        if new_owner is None or owned.row == OFF_MAP:
            self._remove(owned)
        else:
            self._table.clients[owned.row]["new_owner"] = new_owner
            self.departures.append((owned, new_owner, record))

    def pack(self, owned: OwnedEntity) -> list[bytes]:
        """A departing entity's `Adoption.packed`. Call it once its last frame here is encoded."""
        return [part.pack(owned) for part in self.parts]

    def keeps(self, owned: OwnedEntity) -> bool:
        """Whether it stays in this region, at least for this tick."""
        if owned.kind.is_service or owned.id in self._table.row_of:
            return True
        is_lost = owned.pending_hooks[:1] == (RELOCATE,)
        return is_lost or self._territory.may_keep(owned.zone, *owned.leg.at(self._time.before))

    def place_new(self) -> None:
        """Put each new or adopted entity on the map, or pass it on if it lies in another region."""
        unplaced, self._unplaced, before = self._unplaced, {}, self._time.before
        for owned, adoption in unplaced.values():
            leg = owned.leg.as_of(before)
            place = owned.zone, *leg.at(before)
            if owned.id in self._table.row_of or self._territory.may_keep(*place):
                self._place(owned, leg, adoption)
            else:
                self.export(owned, self._territory.owner_at(*place))

    def export_outsiders(self, teleporting: EntitiesById) -> None:
        """Export whoever has walked out of the region, or is about to land outside it."""
        table, territory = self._table, self._territory
        for row in territory.departures(table).tolist():
            owned = self.entities[int(table.id[row])]
            if owned.id not in teleporting:
                new_owner = table.source[row] = territory.owner_at(
                    owned.zone, *table.positions[row, :2]
                )
                self.export(owned, new_owner)
        for owned in teleporting.values():
            if not territory.may_keep(owned.zone, owned.leg.x, owned.leg.y):
                self.export(owned, territory.owner_at(owned.zone, owned.leg.x, owned.leg.y))

    def end_tick(self) -> None:
        """Keep a ghost of each entity that has departed."""
        table = self._table
        for owned, _, _ in self.departures:
            row = owned.row
            self._release(owned)
            table.disown(row, GHOST)
            table.as_of[row] = self._time.tick
            table.in_transit[row] = table.source[row] != self._territory.region
        self.departures.clear()

    def resume_after(self, pause: float) -> None:
        for part in self.parts:
            part.resume_after(pause)

    def check_invariants(self) -> None:
        table = self._table
        placed = {e.id: e.row for e in self.entities.values() if not e.kind.is_service}
        rows = np.flatnonzero(table.role == OWNED)
        in_table = dict(zip(table.id[rows].tolist(), rows.tolist(), strict=True))
        assert placed == in_table, "the owned rows are not the owned entities"
        for part in self.parts:
            part.check_invariants()

    def _place(self, owned: OwnedEntity, leg: Leg, adoption: Adoption) -> None:
        table = self._table
        row = table.row_of.get(owned.id)
        if row is None:
            row = table.add(owned.id, OWNED, leg, self._time.before)
        else:  # it was a ghost here
            table.role[row] = OWNED
            table.set_leg(row, leg)
        owned.row, table.kind[row] = row, owned.kind.number
        table.source[row] = table.clients["new_owner"][row] = self._territory.region
        for place in self._places:
            place(owned, adoption)
        if adoption.packed:
            for part, packed in zip(self.parts, adoption.packed, strict=True):
                if packed:
                    part.unpack(owned, packed)

    def _remove(self, owned: OwnedEntity) -> None:
        self._release(owned)
        self._unplaced.pop(owned.id, None)
        if (row := self._table.row_of.get(owned.id)) is not None:
            self._table.remove(row)

    def _release(self, owned: OwnedEntity) -> None:
        del self.entities[owned.id]
        for part in self.parts:
            part.release(owned)
        owned.row = OFF_MAP
