"""Step 5: decide which client hears what, and make one batch of frames for each gateway."""

import numpy as np

from shard.aoi import Changes
from shard.arrays import Flags, Ints
from shard.entities.population import Population
from shard.entities.table import FREE, NO_GATEWAY
from shard.frames import assembly, items, ledger
from shard.frames.assembly import Delivery, Items
from shard.frames.ledger import Orders
from shard.frames.pacing import Pacer
from shard.messages.play import FRAME_HEAD, SNAPSHOT, Frames


def encode_frames(population: Population, pacer: Pacer, changes: Changes) -> dict[int, Frames]:
    """By gateway: this tick's frame for each connected player."""
    table, tick = population.table, population.moment.tick
    if moved := list(population.news.moved):
        table.clients["heard"][moved] = tick - 1  # events that come late were not for their eyes
    rows = np.flatnonzero(table.clients["gateway"] != NO_GATEWAY)
    paced, is_told_all = pacer.select(rows)
    if not len(rows):
        return {}
    rows = rows[np.argsort(table.clients["gateway"][rows], kind="stable")]
    clients = table.clients.take(rows)
    mailing = _Mailing(population, rows, paced[~is_told_all])
    mailing.add_news(changes)
    if population.removals.current:
        mailing.add_last_events(pacer)
    if len(paced):
        reserved = assembly.sizes_of(len(rows), mailing.deliveries)[mailing.frame_of[paced]]
        mailing.add_orders(pacer.decide(paced, is_told_all, reserved))
    data, ends = assembly.assemble(tick, clients, mailing.deliveries)
    if len(paced):
        pacer.charge(paced, np.diff(ends, prepend=0)[mailing.frame_of[paced]])
    table.clients["framed"][rows] = tick

    heads = np.empty(len(rows), FRAME_HEAD)
    heads["entity"], heads["ticket"] = table.id[rows], clients["ticket"]
    heads["previous"], heads["applied"] = clients["framed"], clients["applied"]
    heads["region"] = clients["new_owner"]
    gateways, firsts = np.unique(clients["gateway"], return_index=True)
    batches = {}
    for gateway, first, last in zip(gateways, firsts, [*firsts[1:], len(rows)], strict=True):
        start = ends[first - 1] if first else 0
        heads["end"][first:last] = ends[first:last] - start
        frames = data[start : ends[last - 1]].tobytes()
        batches[int(gateway)] = Frames(tick, heads[first:last].tobytes(), frames)
    return batches


class _Mailing:
    """The items of one tick and the frames that each goes into."""

    def __init__(self, population: Population, framed_rows: Ints, paced: Ints) -> None:
        """Those that are `paced` hear of others only by order."""
        self._population = population
        self._table = population.table
        self._rows = framed_rows
        self.frame_of = np.full(len(self._table.id), -1)
        self.frame_of[framed_rows] = np.arange(len(framed_rows))
        self._paced: Flags = np.zeros(len(self._table.id), np.bool_)
        self._paced[paced] = True
        self._has_paced = len(paced) > 0
        self.deliveries: list[Delivery] = []

    def add_news(self, changes: Changes) -> None:
        table, news = self._table, self._population.news
        self._add_enters_and_leaves(changes)
        if len(turned := np.flatnonzero(table.turned & (table.role != FREE))):
            self._add(assembly.MOVES, items.move_items(table, turned), *self._audience(turned))
        if changed := self._present(news.changes):
            encoded = items.encoded_items(changed.values())
            self._add(assembly.CHANGES, encoded, *self._audience(np.array(list(changed))))
        if changed := self._present(news.team_changes):
            watchers, chosen = self._audience(rows := np.array(list(changed)))
            told = table.allied(watchers, rows[chosen]) & (watchers != rows[chosen])
            encoded = items.encoded_items(changed.values())
            self._add(assembly.CHANGES, encoded, watchers[told], chosen[told])
        if events := self._present(news.events):
            self._add_events(events, *self._audience(np.array(list(events))))
        for section, own in (
            (assembly.CHANGES, news.own_changes),
            (assembly.EVENTS, news.own_events),
            (assembly.RESULTS, news.results),
            (assembly.VIEW, news.views),
        ):
            if own:
                self._add(section, items.encoded_items(own.values()), np.array(list(own)))

    def add_last_events(self, pacer: Pacer) -> None:
        """For those who would see an entity as it ended, whether or not they saw it before."""
        removals = self._population.removals
        watchers, places = removals.new_audience()
        if not len(watchers):
            return
        last_events = items.encoded_items([removal.events for removal in removals.current])
        if self._has_paced:
            positions = np.array([removal.position for removal in removals.current])[places]
            fits = pacer.fit_events(watchers, positions, np.diff(last_events.offsets)[places])
            watchers, places = watchers[fits], places[fits]
        self._add(assembly.EVENTS, last_events, watchers, places)

    def add_orders(self, orders: Orders) -> None:
        table, news = self._table, self._population.news

        def ordered(action: int) -> tuple[Ints, Ints]:
            chosen = np.flatnonzero(orders.action & action)
            return orders.client[chosen], orders.subject[chosen]

        watchers, ids = ordered(ledger.LEAVE)
        self._add(assembly.LEFT, items.id_items(ids), watchers)
        self._add_removals(watchers, ids)
        watchers, ids = ordered(ledger.KEEP)
        self._add(assembly.PENDING, items.id_items(ids), watchers)
        self._add_states(*ordered(ledger.STATE))
        watchers, rows = ordered(ledger.MOVE)
        self._add(assembly.MOVES, items.move_items(table, rows), watchers)
        watchers, rows = ordered(ledger.CHANGE)
        rows, chosen = np.unique(rows, return_inverse=True)
        changed = items.encoded_items([news.changes[row] for row in rows.tolist()])
        self._add(assembly.CHANGES, changed, watchers, chosen)
        watchers, rows = ordered(ledger.EVENTS)
        if len(rows):
            rows, chosen = np.unique(rows, return_inverse=True)
            self._add_events({row: news.events[row] for row in rows.tolist()}, watchers, chosen)

    def _add_events(self, events: dict[int, list[bytes]], watchers: Ints, chosen: Ints) -> None:
        late, tick = self._population.news.late, self._population.moment.tick
        ticks = np.array([late.get(row, tick) for row in events])
        unheard = ticks[chosen] > self._table.clients["heard"][watchers]
        encoded = items.encoded_items(events.values())
        self._add(assembly.EVENTS, encoded, watchers[unheard], chosen[unheard])

    def _add_states(self, watchers: Ints, rows: Ints) -> None:
        allied = self._table.allied(watchers, rows)
        self._add(assembly.STATES, items.state_items(self._table, rows, allied), watchers)

    def _add_enters_and_leaves(self, changes: Changes) -> None:
        """A client that starts afresh, or was handed over, is told against what it knows."""
        table, sight = self._table, self._population.sight
        afresh = set(self._rows[table.clients["framed"][self._rows] == SNAPSHOT].tolist())
        handed = {row for row in sight.carried if self.frame_of[row] >= 0}
        continuing = (self.frame_of >= 0) & ~self._paced
        continuing[list(afresh | handed)] = False

        entered = changes.entered[continuing[changes.entered[:, 0]]]
        left = changes.left[continuing[changes.left[:, 0]]]
        stated = [(entered[:, 0], entered[:, 1])]
        gone = [(left[:, 0], table.id[left[:, 1]])]
        for row in sorted(afresh | handed):
            rows, seen = sight.in_view(row)
            if self._paced[row]:
                rows, seen = rows[-1:], seen[-1:]
            if row not in afresh:
                known = sight.carried[row].seen
                if not self._paced[row]:
                    lost = np.setdiff1d(known["id"], seen["id"], assume_unique=True)
                    gone.append((np.full(len(lost), row), lost))
                rows = rows[
                    ~np.isin(seen.view(f"V{seen.itemsize}"), known.view(f"V{seen.itemsize}"))
                ]
            stated.append((np.full(len(rows), row), rows))
        restated = [row for row in self._population.news.restated if table.role[row] != FREE]
        if restated:
            watchers, chosen = self._audience(np.array(restated))
            stated.append((watchers, np.array(restated)[chosen]))
        if sight.old_teams:
            pairs = self._realigned()
            stated.append(tuple(pairs[continuing[pairs[:, 0]]].T))

        watchers, ids = map(np.concatenate, zip(*gone, strict=True))
        self._add(assembly.LEFT, items.id_items(ids), watchers)
        self._add_removals(watchers, ids)
        watchers, rows = map(np.concatenate, zip(*stated, strict=True))
        self._add_states(watchers, rows)

    def _realigned(self) -> Ints:
        """The pairs in which a change of team has shown or hidden team properties."""
        table, sight = self._table, self._population.sight
        rows = np.array([row for row in sight.old_teams if table.role[row] != FREE], np.int64)
        pairs = np.concatenate((sight.space.watcher_pairs(rows), sight.space.visible_pairs(rows)))
        watchers, targets = pairs.T
        old = table.team.copy()
        old[list(sight.old_teams)] = list(sight.old_teams.values())
        were = table.has_team_state(targets) & (old[targets] != 0) & (old[targets] == old[watchers])
        realigned: Ints = pairs[were != table.allied(watchers, targets)]
        return realigned

    def _add_removals(self, watchers: Ints, left: Ints) -> None:
        removals = self._population.removals
        if not removals.current:
            return
        told = removals.saw_destroyed(watchers, left, watchers)
        self._add(assembly.DESTROYED, items.id_items(left[told]), watchers[told])
        last_events = items.encoded_items([removal.events for removal in removals.current])
        self._add(assembly.EVENTS, last_events, *removals.old_audience(watchers, left))

    def _present(self, by_row: dict[int, list[bytes]]) -> dict[int, list[bytes]]:
        return {
            row: entries
            for row, entries in by_row.items()
            if entries and self._table.role[row] != FREE
        }

    def _audience(self, rows: Ints) -> tuple[Ints, Ints]:
        """Pairs of a watcher and the place in `rows` of an entity that it sees or is."""
        pairs = self._population.sight.space.watcher_pairs(rows)
        if self._has_paced:
            pairs = pairs[~self._paced[pairs[:, 0]]]
        place = np.empty(len(self._table.id), np.int64)
        place[rows] = np.arange(len(rows))
        return np.concatenate((pairs[:, 0], rows)), place[np.concatenate((pairs[:, 1], rows))]

    def _add(self, section: int, what: Items, watchers: Ints, chosen: Ints | None = None) -> None:
        """Send item `chosen[i]`, or else item i, to the row `watchers[i]` if it has a client."""
        frames = self.frame_of[watchers]
        wanted = np.flatnonzero(frames >= 0)
        chosen = wanted if chosen is None else chosen[wanted]
        self.deliveries.append(Delivery(section, what, frames[wanted], chosen))
