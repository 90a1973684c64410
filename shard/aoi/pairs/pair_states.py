"""Writes down a pair's new state: in both sets, in the count of pairs and in the event log.

Invariant: `tally[PAIRS]` counts the candidates of all watchers. It passes `tally[MOST]` only by
pairs in which neither entity was *crowded*, with `tally[SHARE]` or more in its set, and grows no
further than `tally[CEILING]`. Where a candidate was withheld, `owed` flags the more crowded one.
"""

from typing import NamedTuple

from shard.aoi.containers.memory import Flags, Ids, Records
from shard.aoi.pairs.events import Events, is_full, record
from shard.aoi.visibility.rules import (
    BACK,
    CANDIDATE,
    OUTSIDE,
    PAIR_STATE,
    PAIR_STATE_BITS,
    SEES,
    mirrored,
)
from shard.aoi.visibility.sets import Sets, append, discard, find, reserve
from shard.compiled import inlined

PAIRS, MOST, WITHHELD, SHARE, CEILING = TALLIES = range(5)
_CANDIDATES = CANDIDATE | CANDIDATE << BACK


class Ledger(NamedTuple):
    sets: Sets
    events: Events
    tally: Ids
    owed: Flags  # by slot


@inlined
def admit(rows: Records, ledger: Ledger, slot: int, other: int, pair_state: int) -> bool:
    """Give a state to a pair that had none. False when out of room, with nothing done."""
    sets = ledger.sets
    if is_full(ledger.events) or not (reserve(sets, slot, 1) and reserve(sets, other, 1)):
        return False
    if _afford(ledger, slot, other, OUTSIDE, pair_state) != OUTSIDE:
        append(sets, slot, other << PAIR_STATE_BITS | pair_state)
        append(sets, other, slot << PAIR_STATE_BITS | mirrored(pair_state))
        _report(rows, ledger.events, slot, other, pair_state, True)
    return True


@inlined
def amend(rows: Records, ledger: Ledger, slot: int, at: int, pair_state: int) -> bool:
    """Change the state of the member at `at` in the set of `slot`. Otherwise like `admit`."""
    sets = ledger.sets
    if is_full(ledger.events):
        return False
    other, old = sets.pool[at] >> PAIR_STATE_BITS, sets.pool[at] & PAIR_STATE
    pair_state = _afford(ledger, slot, other, old, pair_state)
    opposite = find(sets, other, slot)
    if pair_state == OUTSIDE:
        discard(sets, slot, at)
        discard(sets, other, opposite)
    else:
        sets.pool[at] ^= old ^ pair_state
        sets.pool[opposite] ^= mirrored(old ^ pair_state)
        _report(rows, ledger.events, slot, other, pair_state & ~old, True)
    _report(rows, ledger.events, slot, other, old & ~pair_state, False)
    return True


@inlined
def _afford(ledger: Ledger, slot: int, other: int, old: int, pair_state: int) -> int:
    """Count the new state and return it, without its new candidates if they are over the limit."""
    tally, headers = ledger.tally, ledger.sets.headers
    pairs = tally[PAIRS] - _weight(old)
    if pairs + _weight(pair_state) > tally[MOST] and pair_state & ~old & _CANDIDATES:
        fuller = slot if headers[slot].size >= headers[other].size else other
        if headers[fuller].size >= tally[SHARE] or pairs + _weight(pair_state) > tally[CEILING]:
            pair_state &= old | (old & _CANDIDATES) >> 1
            ledger.owed[fuller] = True
            tally[WITHHELD] += 1
    tally[PAIRS] = pairs + _weight(pair_state)
    return pair_state


@inlined
def _weight(pair_state: int) -> int:
    return (pair_state >> 1 & 1) + (pair_state >> (BACK + 1))


@inlined
def _report(
    rows: Records, events: Events, slot: int, other: int, pair_state: int, entered: bool
) -> None:
    record(
        events, entered, rows[slot].id, rows[other].id, pair_state & SEES, pair_state >> BACK & SEES
    )
