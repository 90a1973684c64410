"""Steps 3 and 4: one batch to each region in reach, and the wait for theirs."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from shard.arrays import Ints, Records, unpacked
from shard.border import ghosts, interest
from shard.border.listing import Lister
from shard.border.peer import Peer
from shard.border.selection import NO_INTERESTS, Need, among, select
from shard.entities import movement
from shard.entities.population import Population
from shard.entities.table import GHOST
from shard.machine import Envelope, region_address
from shard.messages.border import BorderBatch, Handoffs, Resync, Sender
from shard.messages.storage import generation_of
from shard.region_map import NOWHERE, Rect

COAST_SECONDS = 0.25
"""How long a ghost keeps walking without word from its owner."""

FORGET_SECONDS = 1.0
"""How long an interest, or a ghost that nobody here can see, outlasts its last mention."""


class Exchange:
    def __init__(self, population: Population, epoch: int, sender: Sender) -> None:
        self._population = population
        self._epoch, self._sender = epoch, sender
        self.saw_loss = False
        """The store has lost a commit of which another region had told this one."""
        settings = population.settings
        self._covers: dict[int, Rect] = {}
        self._halos: dict[int, Rect] = {}
        self._peers: defaultdict[int, Peer] = defaultdict(lambda: Peer(lagging=False))
        self._follow_map()
        self._sources = set(self._halos)
        """The regions whose entities can be seen from here in this tick."""
        self._awaited = set(self._sources)
        self._far_watchers: set[int] = set()
        """The regions that were sent ghosts for their interests or groups in the last batches."""
        self._told: set[int] = set()
        self._coast = max(2, round(COAST_SECONDS * settings.tick_rate))
        self._memory = max(4, round(FORGET_SECONDS * settings.tick_rate))
        self.mirrored_watchers = 0

    def receive(self, region: int, message: BorderBatch | Handoffs | Resync) -> bool:
        """Take a message, unless it is from a process that has been replaced."""
        peer = self._peers[region]
        if isinstance(message, Resync):
            peer.forget_listed()
        elif generation_of(message.epoch) != generation_of(self._epoch):
            return False
        elif isinstance(message, BorderBatch) and peer.contradicts(message):
            self.saw_loss = True
            return False
        elif not peer.admits(message.epoch):
            return False
        elif isinstance(message, Handoffs):
            peer.delivered = max(peer.delivered, message.tick)
            self._population.tombstones.hear_of(message.tombstones)
            self._population.removals.expect(message.removals)
        else:
            peer.receive(message)
            if message.tick >= self._population.moment.tick:
                peer.lagging = message.vacated
        return True

    def awaits_handoffs(self, tick: int) -> bool:
        """Whether entities that are ours from `tick` on were announced and have not come."""
        return any(peer.delivered < peer.promised == tick - 1 for peer in self._peers.values())

    def batches(self, adopted: list[int]) -> list[Envelope]:
        population = self._population
        tick, groups, territory = population.moment.tick, population.groups, population.territory
        if territory.covers is not self._covers:
            self._follow_map()
        asked = self._mirrored_interests(tick)
        interests = interest.wanted_next_tick(population)
        ours = interests.pop(population.region, NO_INTERESTS)
        self._peers[population.region].note_interests(tick, ours.tobytes())
        new_owners = {departure.new_owner for departure in population.departures}
        new_owners.update(population.removals.forwarded)
        sharing = self._halos.keys() | groups.regions
        sources = (sharing | interest.seen_into(population)) - {population.region}
        self._sources = sources & territory.newest_regions
        self._awaited = (sources | self._far_watchers) & territory.newest_regions
        self._far_watchers = (asked.keys() | groups.regions) - {population.region}
        owed_reply = {r for r, peer in self._peers.items() if peer.wanted_reply >= max(tick - 1, 0)}

        # A region that drops out of reach gets one more batch, which clears its ghosts.
        concerned = sharing | asked.keys() | interests.keys() | new_owners
        receivers, self._told = sorted(concerned | self._told | owed_reply), concerned
        batches, removals = [], list(population.removals.current)
        table = population.table
        watched = np.flatnonzero((table.audience > 0) & (table.role == GHOST))
        watched_ids, their_sources = table.id[watched], table.source[watched]
        lister, bounds = Lister(population), territory.cover.grown(1)
        head = self._epoch, self._sender, tick
        for region in receivers:
            halo = self._halos.get(region, NOWHERE)
            need = Need(halo, asked.get(region, NO_INTERESTS), groups.rows_for(region))
            rows = self._peers[region].shown = select(table, bounds, need)
            listed = lister.list_for(self._peers[region], rows)
            asking = interests.get(region, NO_INTERESTS).tobytes()
            theirs = watched_ids[their_sources == region].tobytes()
            batch = BorderBatch(
                *head, *listed, adopted, asking, region in new_owners, removals, theirs
            )
            batch.wants_reply = region in self._far_watchers
            batch.vacated = territory.vacated
            batches.append(Envelope(region_address(region), batch))
        return batches

    def awaited(self) -> list[Peer]:
        tick = self._population.moment.tick
        peers = (self._peers[region] for region in self._awaited)
        return [peer for peer in peers if peer.heard < tick and not peer.lagging]

    def mirror(self) -> list[Envelope]:
        """Bring the ghosts up to this tick, as far as the batches that have come allow."""
        population = self._population
        moment, table = population.moment, population.table
        requests = []
        for region, peer in self._peers.items():
            batches = peer.take_batches(moment.tick)
            whole = [ghosts.mirror(population, region, peer, batch) for batch in batches]
            if whole and not whole[-1]:
                requests.append(Envelope(region_address(region), Resync()))
        for entity in population.tombstones.close_tick(moment.tick, population.removals.destroyed):
            if entity in table.row_of and table.role[table.row_of[entity]] == GHOST:
                table.remove(table.row_of[entity])
        self._forget_retired()
        closed, forgotten = {}, moment.tick - self._memory
        for region, peer in self._peers.items():
            unseen = region not in self._sources
            closed[region] = max(peer.mirrored, forgotten if unseen else -1)
        closed[population.region] = moment.tick
        ghosts.sweep(population, closed, forgotten, self._coast)
        population.pursuits.awaits_ghosts = any(self._peers[r].mirrored < 0 for r in self._halos)
        movement.halt_ghosts(table, moment.tick - self._coast, moment.now)
        movement.walk(table, GHOST, moment.now)
        return requests

    def watched_rows(self) -> Iterator[Ints]:
        """For each other region, the rows that its players saw on the previous tick."""
        table, tick = self._population.table, self._population.moment.tick
        for region, peer in self._peers.items():
            oldest = tick - self._memory if region in self._awaited else tick
            if peer.watches and peer.mirrored >= oldest:
                watched = unpacked(peer.watches, np.int64)
                yield (rows := among(peer.shown, table.id, watched))
                if len(rows) < len(watched):  # it has had no ghosts of the rest since then
                    rest = np.setdiff1d(watched, table.id[rows], assume_unique=True).tolist()
                    yield np.array([table.row_of[e] for e in rest if e in table.row_of], np.int64)

    def _follow_map(self) -> None:
        """A region that is new may not be running yet, so it is waited for once it is heard."""
        population, known = self._population, self._covers
        settings, self._covers = population.settings, population.territory.covers
        in_reach = population.territory.cover.grown(settings.halo + settings.overhang)
        self._halos = {
            region: cover.grown(settings.halo)
            for region, cover in self._covers.items()
            if region != population.region and cover.touches(in_reach)
        }
        for region in (self._covers.keys() - known.keys()) if known else self._halos:
            self._peers[region].lagging = True
        self._forget_retired()

    def _forget_retired(self) -> None:
        """Our last batch to such a region, or a late one from it, makes a peer of it again."""
        territory = self._population.territory
        for region in self._peers.keys() - self._covers.keys() - territory.newest_regions:
            if region < territory.newest.next_region:  # else it is newer than our map
                del self._peers[region]

    def _mirrored_interests(self, tick: int) -> dict[int, Records]:
        """By the region that is to get the ghosts: what has been asked of us for this tick."""
        by_peer = [peer.interests(tick, tick - self._memory) for peer in self._peers.values()]
        asked = [interests for interests in by_peer if interests is not None]
        self.mirrored_watchers = sum(map(len, asked))
        if not asked:
            return {}
        every = np.concatenate(asked)
        return {r: every[every["region"] == r] for r in np.unique(every["region"]).tolist()}
