"""Steps 3 and 4 of a tick: one batch to each region in reach, and the wait for theirs."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from shard.arrays import Floats, Ints, Records, unpacked
from shard.border.far_watchers import FarWatchers
from shard.border.ghosts import Ghosts
from shard.border.listing import Lister
from shard.border.peer import NO_ROWS, Peer, Peers
from shard.border.selection import NO_INTERESTS, among, select
from shard.clock import GameTime
from shard.entities import positions
from shard.entities.history import History
from shard.entities.table import GHOST, Table
from shard.entities.territory import Territory
from shard.interest.groups import GroupLinks
from shard.interest.removals import Removals
from shard.machine import Envelope, region_address
from shard.messages.border import BatchSender, BorderBatch, Handoffs, Resync
from shard.messages.storage import generation_of
from shard.region_map import NOWHERE, Rect, RegionMap
from shard.settings import COAST_SECONDS, WorldSettings

FORGET_SECONDS = 1.0
"""How long an interest, or a ghost that nobody here can see, outlasts its last mention."""


@dataclass
class Exchange:
    _epoch: int
    _sender: BatchSender
    _table: Table
    _territory: Territory
    _groups: GroupLinks
    _removals: Removals
    _ghosts: Ghosts
    _lister: Lister
    _far_watchers: FarWatchers
    _history: History
    _settings: WorldSettings
    _time: GameTime

    def __post_init__(self) -> None:
        self._region = self._territory.region
        self.saw_loss = False
        """The store has lost a commit of which another region had told this one."""
        settings = self._settings
        self._map: RegionMap | None = None
        self._halos: dict[int, Rect] = {}
        self._peers = Peers()
        self._follow_map()
        self._sources = set(self._halos)
        """The regions whose entities can be seen from here in this tick."""
        self._awaited = set(self._sources)
        self._far_receivers: set[int] = set()
        """The regions that were sent ghosts for their interests or groups in the last batches."""
        self._last_receivers: set[int] = set()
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
        else:
            peer.receive(message)
            if message.tick >= self._time.tick:
                peer.lagging = message.vacated
        return True

    def awaits_handoffs(self, tick: int) -> bool:
        """Whether entities that are ours from `tick` on were announced and have not come."""
        return any(peer.delivered < peer.announced == tick - 1 for peer in self._peers.values())

    def batches(self, adopted: list[int], new_owners: set[int]) -> list[Envelope]:
        """`adopted` are the entities that this tick took over. `new_owners` will get handoffs."""
        tick, groups, territory = self._time.tick, self._groups, self._territory
        if territory.mirrored_by is not self._map:
            self._follow_map()
        asked = self._mirrored_interests(tick)
        interests = self._far_watchers.wanted_next_tick()
        ours = interests.pop(self._region, NO_INTERESTS)
        self._peers[self._region].note_interests(tick, ours.tobytes())
        sharing = self._halos.keys() | groups.regions
        ahead = self._far_watchers.regions_asked(asked.pop(self._region, NO_INTERESTS))
        sources = (sharing | self._far_watchers.regions_seen() | ahead) - {self._region}
        self._sources = {region for region in sources if region in territory.newest.covers}
        self._awaited = {r for r in sources | self._far_receivers if r in territory.newest.covers}
        self._far_receivers = (asked.keys() | groups.regions) - {self._region}
        waiting = {r for r, peer in self._peers.items() if peer.wanted_reply >= max(tick - 1, 0)}

        # A region that drops out of reach gets one more batch, which clears its ghosts.
        concerned = sharing | asked.keys() | interests.keys() | new_owners
        receivers = sorted(concerned | self._last_receivers | waiting)
        self._last_receivers = concerned
        table, batches, removals = self._table, [], list(self._removals.current)
        watched = self._watched_ghosts()
        self._lister.begin_tick()
        points = territory.layers.on_plane()
        head = self._epoch, self._sender, tick
        for region in receivers:
            peer = self._peers[region]
            peer.shown = self._rows_for(region, asked, points) if table.row_of else NO_ROWS
            trails = self._lister.trails_for(peer, peer.shown)
            listed = self._lister.list_for(peer, peer.shown)
            asking = interests[region].tobytes() if region in interests else b""
            theirs = watched.get(region, b"")
            batch = BorderBatch(
                *head, *listed, adopted, asking, region in new_owners, removals, theirs
            )
            batch.wants_reply = region in self._far_receivers
            batch.vacated, batch.trails = territory.vacated, trails
            batches.append(Envelope(region_address(region), batch))
        return batches

    def expect_neighbours(self) -> None:
        """They start on the same tick as this region, so they are waited for from the first."""
        for region in self._halos:
            self._peers[region].lagging = False

    @property
    def awaits_first_batch(self) -> bool:
        """Whether some neighbour's ghosts have never come."""
        return any(self._peers[region].mirrored < 0 for region in self._halos)

    def awaited(self) -> list[Peer]:
        tick = self._time.tick
        peers = (self._peers[region] for region in self._awaited)
        return [p for p in peers if not p.lagging and (p.newest is None or p.newest.tick < tick)]

    def mirror(self) -> list[Envelope]:
        """Bring the ghosts up to this tick, as far as the batches that have come allow."""
        tick, table, ghosts, requests = self._time.tick, self._table, self._ghosts, []
        for region, peer in self._peers.items():
            is_whole = True
            for batch in peer.take_batches(tick):
                is_whole = ghosts.apply(region, peer, batch)
            if not is_whole:
                requests.append(Envelope(region_address(region), Resync()))
        ghosts.remove_destroyed()
        closed, forgotten = {}, tick - self._memory
        self._drop_quiet_peers(forgotten)
        if not table.count(GHOST):
            return requests
        for region, peer in self._peers.items():
            unseen = region not in self._sources
            closed[region] = max(peer.mirrored, forgotten if unseen else -1)
        closed[self._region] = tick
        ghosts.sweep(closed, forgotten, self._coast)
        positions.halt_ghosts(table, tick - self._coast, self._time.now)
        positions.walk(table, GHOST, self._time.now)
        return requests

    def watched_rows(self) -> Iterator[Ints]:
        """For each other region, the rows that its players saw on the previous tick."""
        table, tick = self._table, self._time.tick
        for region, peer in self._peers.items():
            oldest = tick - self._memory if region in self._awaited else tick
            if peer.watches and peer.mirrored >= oldest:
                watched = unpacked(peer.watches, np.int64)
                yield (rows := among(peer.shown, table.id, watched))
                if len(rows) < len(watched):  # it has had no ghosts of the rest since then
                    rest = np.setdiff1d(watched, table.id[rows], assume_unique=True).tolist()
                    yield np.array([table.row_of[e] for e in rest if e in table.row_of], np.int64)

    def _rows_for(self, region: int, asked: dict[int, Records], points: Floats) -> Ints:
        halo, wanted = self._halos.get(region, NOWHERE), asked.get(region, NO_INTERESTS)
        table, layers = self._table, self._territory.layers
        rows = select(table, points, self._bounds, halo, wanted, self._groups.rows_for(region))
        may_rewind = self._history.ticks and region in self._halos
        if may_rewind and len(left := self._history.lately_in(points, halo)):
            rows = np.union1d(rows, left)
        if layers.has_one_map:
            return rows
        # An instance is mirrored only while it changes owner, and then all of it is.
        cover = self._territory.mirrored_by.covers.get(region, NOWHERE)
        shared = positions.inside(table, points, cover)
        return np.union1d(rows[~layers.in_instances(rows)], shared[layers.in_instances(shared)])

    def _watched_ghosts(self) -> dict[int, bytes]:
        """By their source: the packed ids of the ghosts that players see here."""
        table = self._table
        if not table.row_of:
            return {}
        rows = ((table.player_watchers > 0) & (table.role == GHOST)).nonzero()[0]
        if not len(rows):
            return {}
        ids, sources = table.id[rows], table.source[rows]
        return {region: ids[sources == region].tobytes() for region in set(sources.tolist())}

    def _follow_map(self) -> None:
        """A region that is new may not be running yet, so it is waited for once it is heard."""
        known, settings, peers = self._map, self._settings, self._peers
        regions = self._map = self._territory.mirrored_by
        self._bounds = self._territory.cover.grown(1)
        in_reach = self._territory.cover.grown(
            settings.halo + settings.overhang + settings.rewind_reach
        )
        self._halos = {
            region: cover.grown(settings.halo)
            for region, cover in regions.covers_touching(in_reach).items()
            if region != self._region
        }
        for region in (regions.covers.keys() - known.covers.keys()) if known else self._halos:
            peers[region].lagging = True
        peers.idle = {r: peer for r, peer in peers.idle.items() if not self._has_retired(r)}

    def _drop_quiet_peers(self, since: int) -> None:
        """Forget those that have retired, and stop looking at those with nothing to say."""
        for region, peer in list(self._peers.items()):
            is_needed = region in self._awaited or region in self._last_receivers
            if self._has_retired(region):
                del self._peers[region]
            elif not (is_needed or region == self._region or peer.has_sent_since(since)):
                self._peers.idle[region] = self._peers.pop(region)

    def _has_retired(self, region: int) -> bool:
        """A region that our map has never had is newer than that map."""
        newest, older = self._territory.newest, self._territory.mirrored_by
        is_on_a_map = region in newest.covers or region in older.covers
        return region < newest.next_region and not is_on_a_map

    def _mirrored_interests(self, tick: int) -> dict[int, Records]:
        """By the region that is to get the ghosts: what has been asked of us for this tick."""
        by_peer = [peer.interests(tick, tick - self._memory) for peer in self._peers.values()]
        asked = [interests for interests in by_peer if interests is not None]
        self.mirrored_watchers = sum(map(len, asked))
        if not asked:
            return {}
        every = np.concatenate(asked)
        return {r: every[every["region"] == r] for r in np.unique(every["region"]).tolist()}
