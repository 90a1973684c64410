"""Step 5: decide what each client is sent, and make one batch of frames for each gateway."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from shard.aoi import Changes
from shard.arrays import Bytes, Flags, Ints, Records
from shard.clock import GameTime
from shard.entities.table import FREE, NO_GATEWAY, Table
from shard.entities.updates import Updates
from shard.frames import assembly, choosing, items
from shard.frames.assembly import Delivery, Items
from shard.frames.layout import MOVE, MOVE_1
from shard.frames.limiter import BandwidthLimiter
from shard.frames.pacing import SnapshotPacer
from shard.interest.area_of_interest import AreaOfInterest
from shard.interest.removals import Removals
from shard.messages.players import FRAME_HEAD, SNAPSHOT, Frames
from shard.movement.steering import PlayerSteering

_ByRow = dict[int, list[bytes]]
"""Encoded entries."""


@dataclass
class FrameEncoder:
    _table: Table
    _aoi: AreaOfInterest
    _updates: Updates
    _removals: Removals
    _limiter: BandwidthLimiter
    _pacer: SnapshotPacer
    _steering: PlayerSteering
    _time: GameTime

    def encode(self, changes: Changes) -> dict[int, Frames]:
        """By gateway: this tick's frame for each connected player."""
        table, limiter, tick = self._table, self._limiter, self._time.tick
        if jumped := list(self._updates.jumped):
            table.clients["events_until"][jumped] = tick - 1  # late events were not in their view
        rows = (table.clients["gateway"] != NO_GATEWAY).nonzero()[0]
        limiter.begin_frames()
        waiting, filling_bytes = self._pacer.pace(rows, changes)
        limited, gets_full_frame = limiter.select(rows, some_fill=self._pacer.some_fill)
        if not len(rows):
            return {}
        rows = rows[np.argsort(table.clients["gateway"][rows], kind="stable")]
        clients = table.clients.take(rows)
        self._begin(rows, limited[~gets_full_frame])
        self._add_updates(changes)
        if self._removals.current:
            self._add_last_events()
        if len(waiting):
            has_turn = ~np.isin(limited, waiting)
            limited, gets_full_frame = limited[has_turn], gets_full_frame[has_turn]
        if len(limited):
            frames = self._frame_of[limited]
            reserved = assembly.sizes_of(len(rows), self._deliveries)[frames]
            self._add_sends(
                *limiter.decide(limited, frames, gets_full_frame, reserved, changes, filling_bytes)
            )
        data, ends = assembly.assemble(tick, clients, self._deliveries)
        self._deliveries.clear()
        if len(limited):
            limiter.charge(limited, np.diff(ends, prepend=0)[self._frame_of[limited]])
        table.clients["last_frame"][rows] = tick
        return _by_gateway(tick, table.id[rows], clients, data, ends)

    def _begin(self, rows: Ints, limited: Ints) -> None:
        """Start a frame for each of `rows`. The limiter picks what the `limited` see of others."""
        self._rows = rows
        self._frame_of = np.full(len(self._table.id), -1)
        self._frame_of[rows] = np.arange(len(rows))
        self._limited: Flags = np.zeros(len(self._table.id), np.bool_)
        self._limited[limited] = True
        self._has_limited, self._all_limited = len(limited) > 0, len(limited) == len(rows)
        self._deliveries: list[Delivery] = []
        self._speaks_2: Flags = self._table.takes_edits[rows]
        self._versions = [speaks_2 for speaks_2 in (True, False) if speaks_2 in self._speaks_2]

    def _add_updates(self, changes: Changes) -> None:
        table, updates = self._table, self._updates
        self._stated = self._add_enters_and_leaves(changes)
        if len(turned := np.flatnonzero(table.leg_changed & (table.role != FREE))):
            moves = partial(items.move_items, table, turned)
            self._add_motions(assembly.MOVES, moves, *self._frames_of(*self._audience(turned)))
        if changed := self._present(updates.changes):
            self._add_changes(changed, updates.edits, *self._audience(np.array(list(changed))))
        if changed := self._present(updates.team_changes):
            watchers, chosen = self._audience(rows := np.array(list(changed)))
            shown = table.allied(watchers, rows[chosen]) & (watchers != rows[chosen])
            self._add_changes(changed, updates.team_edits, watchers[shown], chosen[shown])
        if events := self._present(updates.events):
            self._add_events(events, *self._audience(np.array(list(events))))
        for section, own in (
            (assembly.CHANGES, updates.own_changes),
            (assembly.EVENTS, updates.own_events),
            (assembly.RESULTS, updates.results),
            (assembly.VIEW, updates.views),
        ):
            if own:
                self._add(section, items.encoded_items(own.values()), np.array(list(own)))
        if progress := self._steering.take_progress():
            rows, records = progress
            self._add(assembly.STEERING, items.fixed_items(records, len(rows)), rows)

    def _add_last_events(self) -> None:
        """For those who would see an entity as it ended, whether or not they saw it before."""
        removals = self._removals
        watchers, places = removals.new_audience()
        if not len(watchers):
            return
        last_events = items.encoded_items([removal.events for removal in removals.current])
        if self._has_limited:
            positions = np.array([removal.position for removal in removals.current])[places]
            sizes = np.diff(last_events.offsets)[places]
            fits = self._limiter.fit_events(watchers, positions, sizes)
            watchers, places = watchers[fits], places[fits]
        self._add(assembly.EVENTS, last_events, watchers, places)

    def _add_sends(self, moves: Ints, others: Ints, gone: Ints) -> None:
        """Add what `BandwidthLimiter.decide` has returned."""
        table, updates = self._table, self._updates
        if len(gone):
            self._add_leaves(gone[:, 0], gone[:, 1])
        rows, chosen = self._distinct(moves[1])
        moved = partial(items.move_items, table, rows)
        self._add_motions(assembly.MOVES, moved, moves[0].copy(), chosen)
        for action in np.flatnonzero(np.bincount(others[2])).tolist():
            frames, rows, _ = others.compress(others[2] == action, axis=1)
            watchers = self._rows[frames]
            if action == choosing.LEAVE:
                self._add_leaves(watchers, table.id[rows])
            elif action == choosing.STATE:
                self._add_states(watchers, rows)
            else:
                rows, chosen = self._distinct(rows)
                if action == choosing.KEEP:
                    self._add(assembly.PENDING, items.id_items(table.id[rows]), watchers, chosen)
                elif action == choosing.CHANGE:
                    changed = {row: updates.changes.get(row, []) for row in rows.tolist()}
                    self._add_changes(changed, updates.edits, watchers, chosen)
                    if (allied := table.allied(watchers, rows[chosen])).any():
                        changed = {row: updates.team_changes.get(row, []) for row in changed}
                        pairs = watchers[allied], chosen[allied]
                        self._add_changes(changed, updates.team_edits, *pairs)
                else:
                    self._add_events(
                        {r: updates.events[r] for r in rows.tolist()}, watchers, chosen
                    )

    def _add_changes(self, whole: _ByRow, edits: _ByRow, watchers: Ints, chosen: Ints) -> None:
        """`chosen` are places in `whole`. A client that takes edits gets any that there are."""
        entries = [*whole.values()]
        if edits and (edited := [place for place, row in enumerate(whole) if row in edits]):
            rows, shorter = np.array(list(whole)), np.full(len(whole), -1)
            shorter[edited] = np.arange(len(edited)) + len(whole)
            entries += [edits[row] for row in rows[edited].tolist()]
            takes = np.flatnonzero(self._table.takes_edits[watchers] & (shorter[chosen] >= 0))
            needless = takes[self._is_up_to_date(watchers[takes], rows[chosen[takes]])]
            chosen = chosen.copy()
            chosen[takes] = shorter[chosen[takes]]
            watchers, chosen = np.delete(watchers, needless), np.delete(chosen, needless)
        self._add(assembly.CHANGES, items.encoded_items(entries), watchers, chosen)

    def _is_up_to_date(self, watchers: Ints, rows: Ints) -> Flags:
        """For each pair, whether the client has this tick's values without being sent its changes.

        Unlike a whole value, an edit must not be applied twice. A watcher that a handoff has
        brought is sent the state of all that differs from its last view.
        """
        size, (told, stated) = len(self._table.id), self._stated
        found: Flags = np.zeros(len(watchers), np.bool_)
        if len(told):
            found |= np.isin(watchers * size + rows, told * size + stated)
        if self._aoi.last_views:
            found |= np.isin(watchers, list(self._aoi.last_views))
        return found

    def _add_events(self, events: dict[int, list[bytes]], watchers: Ints, chosen: Ints) -> None:
        late, tick = self._updates.late, self._time.tick
        ticks = np.array([late.get(row, tick) for row in events])
        unsent = ticks[chosen] > self._table.clients["events_until"][watchers]
        encoded = items.encoded_items(events.values())
        self._add(assembly.EVENTS, encoded, watchers[unsent], chosen[unsent])

    def _add_states(self, watchers: Ints, rows: Ints) -> None:
        """Each state is encoded once, however many get it."""
        table = self._table
        if not len(rows):
            return
        distinct, chosen = self._distinct(rows)
        allied = np.zeros(len(distinct), np.bool_)
        if table.has_team_state(distinct).any():
            chosen += len(distinct) * table.allied(watchers, rows)
            distinct, allied = np.tile(distinct, 2), np.concatenate((allied, ~allied))
        states = partial(items.state_items, table, distinct, allied)
        self._add_motions(assembly.STATES, states, *self._frames_of(watchers, chosen))

    def _distinct(self, rows: Ints) -> tuple[Ints, Ints]:
        """The rows without repeats, and where each of `rows` is among those."""
        if len(rows) < len(self._table.id) // 16:
            return np.unique(rows, return_inverse=True)
        place = np.zeros(len(self._table.id), np.int64)
        place[rows] = 1
        distinct = np.flatnonzero(place)
        place[distinct] = np.arange(len(distinct))
        return distinct, place[rows]

    def _add_enters_and_leaves(self, changes: Changes) -> tuple[Ints, Ints]:
        """A snapshot has the whole view. After a handoff, the frame builds on the last view.

        Return the watcher and the row of each state that is sent.
        """
        table, aoi = self._table, self._aoi
        snapshots = self._rows[table.clients["last_frame"][self._rows] == SNAPSHOT]
        continuing = (self._frame_of >= 0) & ~self._limited
        continuing[snapshots] = continuing[list(aoi.last_views)] = False

        entered, left = (pairs.compress(continuing[pairs[:, 0]], axis=0) for pairs in changes)
        stated = [(entered[:, 0], entered[:, 1])]
        gone = [(left[:, 0], table.id[left[:, 1]])]
        if len(snapshots):
            stated.append(tuple(aoi.space.visible_pairs(snapshots[~self._limited[snapshots]]).T))
            stated.append((snapshots, snapshots))
        for row, last in aoi.last_views.items():
            if self._frame_of[row] < 0 or table.clients["last_frame"][row] == SNAPSHOT:
                continue
            rows = np.array([row]) if self._limited[row] else aoi.in_view(row)
            seen = aoi.as_seen_by(row, rows)
            if not self._limited[row]:
                lost = np.setdiff1d(last.seen["id"], seen["id"], assume_unique=True)
                gone.append((np.full(len(lost), row), lost))
            as_bytes = f"V{seen.itemsize}"
            rows = rows[~np.isin(seen.view(as_bytes), last.seen.view(as_bytes))]
            stated.append((np.full(len(rows), row), rows))
        needs_state = [row for row in self._updates.needs_state if table.role[row] != FREE]
        if needs_state:
            watchers, chosen = self._audience(np.array(needs_state))
            stated.append((watchers, np.array(needs_state)[chosen]))
        if aoi.old_teams:
            pairs = self._pairs_with_changed_alliance()
            stated.append(tuple(pairs[continuing[pairs[:, 0]]].T))

        self._add_leaves(*map(np.concatenate, zip(*gone, strict=True)))
        watchers, rows = map(np.concatenate, zip(*stated, strict=True))
        self._add_states(watchers, rows)
        return watchers, rows

    def _pairs_with_changed_alliance(self) -> Ints:
        """The pairs in which a change of team has shown or hidden team properties."""
        table, aoi = self._table, self._aoi
        rows = np.array([row for row in aoi.old_teams if table.role[row] != FREE], np.int64)
        pairs = np.concatenate((aoi.space.watcher_pairs(rows), aoi.space.visible_pairs(rows)))
        watchers, targets = pairs.T
        old = table.team.copy()
        old[list(aoi.old_teams)] = list(aoi.old_teams.values())
        were = table.has_team_state(targets) & (old[targets] != 0) & (old[targets] == old[watchers])
        changed_pairs: Ints = pairs[were != table.allied(watchers, targets)]
        return changed_pairs

    def _add_leaves(self, watchers: Ints, left: Ints) -> None:
        self._add(assembly.LEFT, items.id_items(left), watchers)
        removals = self._removals
        if not removals.current:
            return
        shown = removals.saw_destroyed(watchers, left)
        self._add(assembly.DESTROYED, items.id_items(left[shown]), watchers[shown])
        last_events = items.encoded_items([removal.events for removal in removals.current])
        self._add(assembly.EVENTS, last_events, *removals.old_audience(watchers, left))

    def _present(self, by_row: dict[int, list[bytes]]) -> dict[int, list[bytes]]:
        roles = self._table.role
        return {row: entries for row, entries in by_row.items() if entries and roles[row] != FREE}

    def _audience(self, rows: Ints) -> tuple[Ints, Ints]:
        """Pairs of a watcher and the place in `rows` of an entity that it sees or is."""
        if self._all_limited:
            return rows, np.arange(len(rows))
        pairs = self._aoi.space.watcher_pairs(rows)
        if self._has_limited:
            pairs = pairs[~self._limited[pairs[:, 0]]]
        place = np.empty(len(self._table.id), np.int64)
        place[rows] = np.arange(len(rows))
        return np.concatenate((pairs[:, 0], rows)), place[np.concatenate((pairs[:, 1], rows))]

    def _add(self, section: int, what: Items, watchers: Ints, chosen: Ints | None = None) -> None:
        """Send item `chosen[i]`, or else item i, to the row `watchers[i]` if it has a client."""
        self._deliveries.append(Delivery(section, what, *self._frames_of(watchers, chosen)))

    def _frames_of(self, watchers: Ints, chosen: Ints | None) -> tuple[Ints, Ints]:
        frames = self._frame_of[watchers]
        wanted = np.flatnonzero(frames >= 0)
        return frames[wanted], wanted if chosen is None else chosen[wanted]

    def _add_motions(
        self, section: int, encode: Callable[[int], Items], frames: Ints, chosen: Ints
    ) -> None:
        """The items hold motions, so they are encoded for each version that is spoken here."""
        for speaks_2 in self._versions:
            theirs = self._speaks_2[frames] == speaks_2 if self._versions[1:] else slice(None)
            encoded = encode((MOVE if speaks_2 else MOVE_1).size)
            self._deliveries.append(Delivery(section, encoded, frames[theirs], chosen[theirs]))


def _by_gateway(
    tick: int, ids: Ints, clients: Records, data: Bytes, ends: Ints
) -> dict[int, Frames]:
    heads = np.empty(len(ids), FRAME_HEAD)
    heads["entity"], heads["ticket"], heads["region"] = ids, clients["ticket"], clients["new_owner"]
    heads["previous"], heads["applied"] = clients["last_frame"], clients["applied"]
    gateways, firsts = np.unique(clients["gateway"], return_index=True)
    batches = {}
    for gateway, first, last in zip(gateways, firsts, [*firsts[1:], len(ids)], strict=True):
        start = ends[first - 1] if first else 0
        heads["end"][first:last] = ends[first:last] - start
        frames = data[start : ends[last - 1]].tobytes()
        batches[int(gateway)] = Frames(tick, heads[first:last].tobytes(), frames)
    return batches
