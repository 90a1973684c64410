"""Who sees whom: settles the pairs that an index names, and reports what changed.

Invariant, between updates: two entities are in each other's sets exactly when one is a candidate of
the other, and their state is the verdict of the rules. Only a pair with an owed end may be missing.

A second look never overturns a verdict. So pairs may be looked at in any order and any number of
times, each change is reported once, and a kernel that runs out of room can stop between any two
pairs and be run again.
"""

from collections.abc import Callable

import numpy as np

from shard.aoi.arguments import MAX_ID
from shard.aoi.containers.directory import scramble
from shard.aoi.containers.memory import Flags, Floats, Ids, Records, Slots, extended, prefetch
from shard.aoi.entities import UPROOTED, Entities
from shard.aoi.indexes.index import Index, Neighbourhoods
from shard.aoi.pairs import events as log
from shard.aoi.pairs.events import Changes
from shard.aoi.pairs.pair_states import (
    CEILING,
    MOST,
    PAIRS,
    SHARE,
    TALLIES,
    WITHHELD,
    Ledger,
    admit,
    amend,
)
from shard.aoi.pairs.retest import Round, find_stale
from shard.aoi.pairs.speed_bound import GONE, longest_step, unsettle
from shard.aoi.visibility import sets as pool
from shard.aoi.visibility.geometry import LIMIT, old_span, pick, span
from shard.aoi.visibility.rules import (
    BACK,
    OUTSIDE,
    PAIR_STATE,
    PAIR_STATE_BITS,
    SEES,
    Scene,
    judge_pair,
)
from shard.aoi.visibility.sets import (
    Sets,
    expect,
    expect_all,
    expect_end,
    extent,
    find,
    reserve,
    start_of,
)
from shard.compiled import in_place, inlined

AS_WATCHER, AS_TARGET = 0, 1  # the column of an entity in its pairs

SKIN_UPDATES = 8  # that a skin should last; with 0 every pair is retested every time

_LOOKAHEAD = 8  # pairs between asking for memory and using it
_MOST_MOVED = 0.3  # from this share on, retesting every watcher is the cheaper way
_LEAST_EFFORT = 1 << 20  # neighbours that an update may look at past the limit on pairs
_NO_SLOTS: Slots = np.empty(0, np.uint32)
_KNOWN: Flags = np.empty(0, np.bool_)  # as `met`: only pairs with a state are to be judged


class Relations:
    def __init__(self, entities: Entities, entry_ticks: int) -> None:
        self._entities = entities
        tally = np.zeros(len(TALLIES), np.int64)
        self.ledger = Ledger(pool.no_sets(), log.no_events(), tally, np.zeros(0, np.bool_))
        self.owed = _NO_SLOTS  # whose search the limit on pairs cut short
        self._limits = 0, 0, 0
        self._turns = entry_ticks
        self._turn = 0
        self._turns_due = 0  # before every watcher has looked for entries
        self._known = np.zeros(0, np.bool_)  # by slot; all false between kernels
        self._skins: Floats = np.zeros(0)
        self._drift = 0.0  # the most that any distance has changed since the skins were charged
        self._scratch = _NO_SLOTS
        self._stale = _NO_SLOTS.reshape(0, 2)

    @property
    def piled_up(self) -> bool:
        tally = self.ledger.tally
        return bool(len(self.owed) or tally.item(PAIRS) > tally.item(MOST))

    def limit(self, max_pairs: int, reserved: int) -> None:
        """Allow `max_pairs`, less those held elsewhere, and as many again for the uncrowded."""
        if self._limits != (limits := (max_pairs, reserved, self._entities.count)):
            self._limits, tally = limits, self.ledger.tally
            tally[MOST] = max_pairs - reserved
            tally[SHARE] = max_pairs // max(self._entities.count, 1)
            tally[CEILING] = min(2 * max_pairs - reserved, MAX_ID)

    def fit(self) -> None:
        """Follow the capacity of the entities."""
        capacity = self._entities.capacity
        if len(self._known) < capacity:
            sets, owed = pool.for_capacity(self.ledger.sets, capacity), self.ledger.owed
            self.ledger = self.ledger._replace(sets=sets, owed=extended(owed, capacity))
            self._known = extended(self._known, capacity)
            self._skins = extended(self._skins, capacity)
            self._scratch = np.empty(capacity + 1, np.uint32)
            self._stale = np.empty((2 * capacity, 2), np.uint32)

    def advance(self, index: Index) -> None:
        """Catch up with the changed entities. Whatever ends a pair comes before the searches."""
        entities = self._entities
        self.fit()
        changed, uprooted, walking = entities.changed, _NO_SLOTS, 0
        if len(changed):
            suspects = index.advance()
            uprooted = entities.uprooted()
            walking = len(changed) - len(uprooted)
            self._cross(suspects)
        many = walking > _MOST_MOVED * entities.capacity
        self._review(changed if entities.had_shapes and not many else uprooted)
        if entities.had_shapes:
            self._retest(many, uprooted)
        self._search(index, uprooted)

    def rejudge(self, pairs: Slots, as_visible: bool = False) -> None:
        """Judge the candidates among rows of (watcher, target), by the leave radius if told to."""
        self._skins[pairs] = GONE
        self._run(_settle, len(pairs), pairs, _KNOWN, SEES * as_visible)

    def take_changes(self) -> Changes:
        changes, events = log.take(self.ledger.events, self._entities.capacity * 4)
        if events is not self.ledger.events:
            self.ledger = self.ledger._replace(events=events)
        return changes

    def pairs(self, slots: Slots, column: int) -> Ids:
        """The visible (watcher, target) rows that have these entities in one column."""
        self.fit()
        sets = self.ledger.sets
        rows = np.empty((_count_members(sets.headers, slots), 2), np.int64)
        return rows[: _list_visible(self._entities.rows, sets, slots, column, rows)]

    def _cross(self, suspects: Slots) -> None:
        if len(suspects):
            count = _keep_crossings(self._entities.rows, suspects)
            met = np.zeros(16 << count.bit_length(), np.bool_)
            self._run(_settle, count, suspects[:count], met, 0)

    def _review(self, slots: Slots) -> None:
        if len(slots):
            self._run(_review, len(slots), slots)

    def _retest(self, everyone: bool, uprooted: Slots) -> None:
        """Retest every watcher, or else those whose turn it is, if any has yet to have one."""
        entities, skins = self._entities, self._skins
        step = longest_step(entities.rows, entities.heights, entities.old_heights, entities.changed)
        self._drift += 2 * step
        if len(uprooted):
            unsettle(self.ledger.sets, skins, uprooted)
        if not everyone and not self._turns_due:
            return
        skins *= 1 - 2.0**-50  # so that rounding never swallows a drift
        skins -= self._drift
        self._drift = 0.0
        self._turns_due = (self._turns if everyone else self._turns_due) - 1
        self._turn = (self._turn + 1) % self._turns
        slot, stride = (0, 1) if everyone else (self._turn, self._turns)
        round = Round(stride, self._turns, self._turn, 2 * step * SKIN_UPDATES)
        while slot < entities.capacity:
            slot, count = find_stale(
                entities.scene, self.ledger.sets, slot, round, skins, self._scratch, self._stale
            )
            self._run(_settle, count, self._stale[:count], _KNOWN, 0)

    def _search(self, index: Index, slots: Slots) -> None:
        """Find the new pairs of these entities and of the owed, as far as the limit allows."""
        owed = self.owed
        if self.ledger.tally[WITHHELD] or len(owed):
            owed = np.union1d(owed, self._take_owed())
            self._review(owed)  # there may be room by now
            slots = np.union1d(slots, owed)
        self.owed = _NO_SLOTS
        if not len(slots):
            return
        for near in index.neighbourhoods(slots):
            self._run(_discover, len(near.slots), near, self._known, self._scratch, True)
            if self.ledger.tally[WITHHELD]:
                break
        else:
            return
        served = self._serve_uncrowded(index, slots)
        self.owed = np.union1d(np.setdiff1d(slots, served), self._take_owed())

    def _serve_uncrowded(self, index: Index, slots: Slots) -> Slots:
        """Search on past the limit, so that a pile-up stays local. Returns who was served.

        Each newcomer to a pile has all of it for neighbours, so they go last, on a budget.
        """
        tally, served = self.ledger.tally, [_NO_SLOTS]
        effort = int(tally[CEILING]) + _LEAST_EFFORT
        for queue in _sparse_first(self._entities.rows, slots, tally[SHARE]):
            queue = queue[self.ledger.sets.headers["size"][queue] < tally[SHARE]]
            for near in index.neighbourhoods(queue) if len(queue) else ():
                self._run(_discover, len(near.slots), near, self._known, self._scratch, False)
                served.append(near.slots)
                effort -= int(near.bounds[len(near.slots)])
                if effort < 0:
                    return np.concatenate(served)
        return np.concatenate(served)

    def _take_owed(self) -> Slots:
        slots = np.flatnonzero(self.ledger.owed).astype(np.uint32)
        self.ledger.owed[slots] = False
        self.ledger.tally[WITHHELD] = 0
        return slots

    def _run(self, step: Callable[..., int], total: int, *arguments: object) -> None:
        """Call a kernel, making room whenever it stops short, until it has done `total` items."""
        done = 0
        while done < total:
            done = step(self._entities.scene, self.ledger, done, *arguments)
            if done < total:
                sets, events = self.ledger.sets, log.with_room(self.ledger.events)
                if len(sets.pool) - sets.top[0] < pool.headroom(sets):
                    sets = pool.compact(sets)
                self.ledger = self.ledger._replace(sets=sets, events=events)


def _sparse_first(rows: Records, slots: Slots, most: int) -> tuple[Slots, Slots]:
    """Those that share a cell as wide as the usual view with under `most` others, and the rest."""
    reaches = rows["reach"][rows["reach"] > 0]
    width = max(float(np.median(reaches)), 1 / LIMIT) if len(reaches) else 1.0
    column, row = (np.floor(rows[axis][slots] / width) for axis in "xy")
    keys = column + 1j * (row + rows["layer"][slots] * 2.0**20)  # a clash only costs time
    _, cell, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return slots[counts[cell] <= most], slots[counts[cell] > most]


@in_place
def _keep_crossings(rows: Records, suspects: Slots) -> int:
    """Keep the suspects that did cross the edge of a box; of two mirror images, only one.

    Those that left come first, which makes the jumps of whoever judges them predictable.
    """
    count = left = 0
    for i in range(len(suspects)):
        if i + 2 * _LOOKAHEAD < len(suspects):
            prefetch(rows, suspects[i + 2 * _LOOKAHEAD, 0])
            prefetch(rows, suspects[i + 2 * _LOOKAHEAD, 1])
        slot, other = suspects[i, 0], suspects[i, 1]
        watcher, target = rows[slot], rows[other]
        reach = watcher.reach
        crossed = (span(watcher, target) <= reach) != (old_span(watcher, target) <= reach)
        suspects[np.uint64(count), 0], suspects[np.uint64(count), 1] = slot, other
        count += crossed & ((slot < other) | (reach != target.reach))
    for i in range(count):
        slot, other, first = suspects[i, 0], suspects[i, 1], np.uint64(left)
        suspects[i, 0], suspects[i, 1] = suspects[first, 0], suspects[first, 1]
        suspects[first, 0], suspects[first, 1] = slot, other
        left += span(rows[slot], rows[other]) > rows[slot].reach
    return count


@inlined
def _expect_pairs(rows: Records, sets: Sets, pairs: Slots, i: int) -> None:
    """Start loading the entities of a pair far ahead, and the sets of a nearer one."""
    near, far = i + _LOOKAHEAD, i + 2 * _LOOKAHEAD
    one = rows[pairs[near, 0]]
    is_known = old_span(one, rows[pairs[near, 1]]) <= one.reach
    for side in range(2):
        prefetch(rows, pairs[far, side])
        prefetch(sets.headers, pairs[far, side])
        expect_end(sets, pairs[near, side])
        if is_known:
            expect_all(sets, pairs[near, side])


@inlined
def _may_be_bonded(rows: Records, slot: int, other: int, met: Flags) -> bool:
    """`met` is flagged by the hash of each pair: a newcomer not met before needs no search."""
    one, two = rows[slot], rows[other]
    flag = scramble((slot ^ other) * len(rows) + slot + other) & (len(met) - 1)
    was_met, met[flag] = met[flag], True
    reach = pick(one.reach > two.reach, one.reach, two.reach)
    return bool(was_met | (old_span(one, two) <= reach))


@in_place
def _settle(scene: Scene, ledger: Ledger, first: int, pairs: Slots, met: Flags, held: int) -> int:
    """Judge rows of (watcher, target) as if their state had the bits `held`."""
    rows, sets = scene.rows, ledger.sets
    for i in range(first, len(pairs)):
        if i + 2 * _LOOKAHEAD < len(pairs):
            _expect_pairs(rows, sets, pairs, i)
        slot, other, at = pairs[i, 0], pairs[i, 1], -1
        if not len(met) or _may_be_bonded(rows, slot, other, met):
            at = find(sets, slot, other)
        if at < 0 and not len(met):
            continue
        old = OUTSIDE if at < 0 else sets.pool[at] & PAIR_STATE
        pair_state = judge_pair(scene, slot, other, old | held)
        if pair_state == old:
            continue
        if at < 0:
            room = admit(rows, ledger, slot, other, pair_state)
        else:
            room = amend(rows, ledger, slot, at, pair_state)
        if not room:
            return i
    return len(pairs)


@inlined
def _expect_members(rows: Records, sets: Sets, slot: int) -> None:
    for at in extent(sets, slot):
        prefetch(rows, sets.pool[at] >> PAIR_STATE_BITS)
        expect(sets, sets.pool[at] >> PAIR_STATE_BITS)


@in_place
def _review(scene: Scene, ledger: Ledger, first: int, slots: Slots) -> int:
    """Judge every pair of these entities again."""
    rows, sets = scene.rows, ledger.sets
    for i in range(first, len(slots)):
        slot, start = slots[i], start_of(sets, slots[i])
        if rows[slot].state & UPROOTED:
            _expect_members(rows, sets, slot)
        for at in range(start + sets.headers[slot].size - 1, start - 1, -1):
            member = sets.pool[np.uint64(at)]
            pair_state = judge_pair(scene, slot, member >> PAIR_STATE_BITS, member & PAIR_STATE)
            if pair_state != member & PAIR_STATE and not amend(rows, ledger, slot, at, pair_state):
                return i
    return len(slots)


@inlined
def _mark_members(sets: Sets, slot: int, known: Flags, value: bool) -> None:
    for at in extent(sets, slot):
        known[sets.pool[at] >> PAIR_STATE_BITS] = value
    known[slot] = value  # nothing sees itself


@in_place
def _discover(
    scene: Scene, ledger: Ledger, first: int, near: Neighbourhoods, known: Flags, found: Slots,
    give_up: bool,
) -> int:  # fmt: skip
    """Admit the neighbours that are new: with `give_up`, only until one is withheld."""
    sets = ledger.sets
    for i in range(first, len(near.slots)):
        if give_up and ledger.tally[WITHHELD]:
            break
        slot, count = near.slots[i], 0
        _mark_members(sets, slot, known, True)
        for at in range(near.bounds[i], near.bounds[i + 1]):
            other = near.others[np.uint64(at)]
            pair_state = OUTSIDE if known[other] else judge_pair(scene, slot, other, OUTSIDE)
            if pair_state != OUTSIDE:
                expect_end(sets, other)
                found[count] = other << PAIR_STATE_BITS | pair_state
                count += 1
        _mark_members(sets, slot, known, False)
        if ledger.tally[PAIRS] < ledger.tally[MOST] and not reserve(sets, slot, count):
            return i
        for at in range(count):
            if not admit(
                scene.rows, ledger, slot, found[at] >> PAIR_STATE_BITS, found[at] & PAIR_STATE
            ):
                return i
    return len(near.slots)


@in_place
def _count_members(headers: Records, slots: Slots) -> int:
    count = 0
    for i in range(len(slots)):
        count += headers[slots[i]].size
    return count


@in_place
def _list_visible(rows: Records, sets: Sets, slots: Slots, column: int, pairs: Ids) -> int:
    count = 0
    for i in range(len(slots)):
        own_id = rows[slots[i]].id
        for at in extent(sets, slots[i]):
            pairs[count, column] = own_id
            pairs[count, 1 - column] = rows[sets.pool[at] >> PAIR_STATE_BITS].id
            count += sets.pool[at] >> (BACK * column) & SEES
    return count
