"""The kernels that take in and run the steps of players who steer.

Where a player is follows only from the steps that have run, and not from when they ran. So its
client can predict it exactly, however late its messages are. When steps run is decided here:

- A player earns one step of *credit* a tick, so sending faster gains nothing.
- It keeps credit only while its steps are overdue in the middle of a walk. It then makes up the
  delay at two steps a tick, and is never further on than if they had come in time.
- So it keeps none for ticks on which steps could not have moved it, as when the game walks it.
- A walk starts a few ticks late, so that a *cushion* of steps is waiting when one is delayed.
  The cushion grows whenever it runs out, and shrinks again with time.

Invariant: a player's waiting steps are those numbered from `done + 1` to `newest`, each at its
number modulo MAX_STEPS in its row of the queues.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shard.arrays import Flags, Ints, Records
from shard.compiled import in_place, inlined_subroutine, subroutine
from shard.entities.next_commit import WALK_SAVED_WITHIN
from shard.messages.steering import HALF_TURN, MAX_STEPS, NO_FACING, WALL_MARGIN
from shard.terrain.nav_grid import NavGrid
from shard.terrain.rays import is_blocked, to_free_point

Steps = NDArray[np.int16]

STEERER = np.dtype(
    [
        *((name, "f8") for name in ("x", "y", "speed", "facing", "save_at", "ask_at")),
        *((name, "i8") for name in ("id", "row", "ticket", "done", "newest")),
        ("last_walking", "i8"),  # the newest step that has a direction
        ("last_turning", "i8"),  # the newest that has a direction or a facing
        ("last_tick", "i8"),  # on which its steps were last looked at, here or by its last owner
        ("credit", "i4"),
        ("cushion", "i4"),
        ("delay", "i4"),  # the ticks until its walk starts
        ("overdue", "i4"),  # the ticks for which it has lacked a step in the middle of a walk
        ("smooth", "i4"),  # the ticks that it has walked since the cushion last changed
        ("allowed", "?"),
        ("steered", "?"),  # its steps move it, and no walk of the game's does
        ("walking", "?"),  # its last step had a direction
        ("turns", "?"),  # to `facing`, which its leg does not have yet
        ("in_wall", "?"),
        ("waits", "?"),  # it is teleporting
        ("untold", "?"),  # its client has yet to be sent its progress
    ],
    align=True,
)

MAX_CUSHION = 4
SHRINK_TICKS = 400

TURN_SECONDS = 0.1
"""A facing changes this often at most unless the walk changes too, since a mouse would have every
watcher sent a motion on every tick."""

_LAST_MOMENT = 1e-6
"""A leg ends so many seconds after its step, so that nothing walks on if no step follows."""


@in_place
def take_in(
    heads: Records, steps: Steps, ids: Ints, places: Ints, states: Records, queues: Steps
) -> None:
    """`ids` are the players' in order, and `places` where each is in `states`."""
    end = 0
    for at in range(len(heads)):
        head, low, high = heads[at], 0, len(ids)
        start, end = end, end + head.count
        while low < high:
            middle = (low + high) >> 1
            low, high = (middle + 1, high) if ids[middle] < head.entity else (low, middle)
        if low == len(ids) or ids[low] != head.entity:
            continue
        place = places[low]
        state = states[place]
        if head.ticket != state.ticket:
            continue
        if head.first > state.newest + 1:  # those in between ran before a crash
            state.done = state.newest = head.first - 1
        last = min(head.first + head.count - 1, state.done + MAX_STEPS)
        for number in range(state.newest + 1, last + 1):
            given, step, state.newest = start + number - head.first, number % MAX_STEPS, number
            for part in range(3):
                queues[place, step, part] = steps[given, part]
            if steps[given, 0] or steps[given, 1]:
                state.last_walking = state.last_turning = number
            elif steps[given, 2] != NO_FACING:
                state.last_turning = number


@in_place
def run(
    places: Ints,
    steerers: tuple[Records, Steps, Ints],
    motion: tuple[Records, Flags],
    ground: tuple[NavGrid, float, float, float],
    times: tuple[float, float, float],
    limits: tuple[int, int, float],
) -> None:
    """Run the steps that are due, and add them and the stalls to the two `counts`."""
    (states, queues, counts), (legs, leg_changed) = steerers, motion
    (nav, cell, width, height), (before, now, tick_rate) = ground, times
    ticks, most_credit, hurries_below = limits
    tick = round(now * tick_rate)
    turn_gap = TURN_SECONDS + 0.5 / tick_rate  # a leg starts on the tick before it is shown
    for at in range(len(places)):
        place = places[at]
        state = states[place]
        leg = legs[state.row]
        x, y = state.x, state.y
        if not state.steered:
            walked = max(now - leg.start, 0.0)
            x, y = leg.x + leg.vx * walked, leg.y + leg.vy * walked
            if now >= leg.until:
                x, y = leg.to_x, leg.to_y
        state.in_wall = False
        if nav.blocked.size and _is_blocked_at(nav, cell, x, y):
            u, v, is_on_the_face = to_free_point(nav, x, y)
            state.in_wall = not is_on_the_face
            if is_on_the_face:
                x, y = nav.x + u * cell, nav.y + v * cell
        was_overdue = state.overdue
        own_ticks, state.last_tick = max(min(ticks, tick - state.last_tick), 1), tick
        due = _due(state, own_ticks, most_credit, state.speed < hurries_below)
        if not (state.allowed and (state.steered or state.waits)):
            state.credit = 0
        counts[0] += due
        counts[1] += state.overdue > 0 and not was_overdue
        from_x, from_y = x, y
        for _ in range(due):
            state.done += 1
            step = state.done % MAX_STEPS
            dx, dy = float(queues[place, step, 0]), float(queues[place, step, 1])
            state.walking, from_x, from_y = dx != 0 or dy != 0, x, y
            if not (state.steered and state.allowed):
                continue
            if queues[place, step, 2] != NO_FACING:
                state.facing, state.turns = queues[place, step, 2] * (math.pi / HALF_TURN), True
            elif state.walking:
                state.facing, state.turns = math.atan2(dy, dx), True
            if state.walking and not state.in_wall:
                length = math.sqrt(dx * dx + dy * dy)
                to_x = x + _rounded(dx / length * state.speed) / tick_rate
                to_y = y + _rounded(dy / length * state.speed) / tick_rate
                to_x, to_y = min(max(to_x, 0.0), width), min(max(to_y, 0.0), height)
                x = _slide(nav, cell, x, to_x, y, True) if nav.blocked.size else to_x
                y = _slide(nav, cell, y, to_y, x, False) if nav.blocked.size else to_y
        state.untold |= due > 0 or x != state.x or y != state.y
        state.x, state.y = x, y
        if state.steered:
            facing = _rounded(state.facing) if state.turns else leg.facing
            state.turns = facing != leg.facing
            if due or state.turns:
                state.save_at = min(state.save_at, now + WALK_SAVED_WITHIN)
            vx, vy = _rounded((x - from_x) * tick_rate), _rounded((y - from_y) * tick_rate)
            if not _goes_on(leg, x, y, vx, vy, now) or (state.turns and now - leg.start > turn_gap):
                leg.x, leg.y, leg.start, leg.vx, leg.vy = from_x, from_y, before, vx, vy
                leg.facing, leg_changed[state.row], state.turns = facing, True, False
            leg.until = now + _LAST_MOMENT if vx != 0 or vy != 0 else math.inf
            leg.to_x, leg.to_y = x, y


@inlined_subroutine
def _due(state: Any, ticks: int, most_credit: int, may_hurry: bool) -> int:
    """How many of its steps to run now, `ticks` after the last time."""
    waiting = state.newest - state.done
    state.credit = min(state.credit + ticks, most_credit)
    if state.waits:
        return 0
    if waiting == 0:
        if state.walking and not state.overdue:
            state.cushion, state.smooth = min(state.cushion + 1, MAX_CUSHION), 0
        state.overdue += ticks * state.walking
        if not state.walking or state.overdue > most_credit:
            state.walking, state.overdue, state.credit, state.delay = False, 0, 0, state.cushion
        return 0
    if state.delay >= ticks:
        state.delay, state.credit = state.delay - ticks, 0
        return 0
    state.delay, state.overdue, state.smooth = 0, 0, state.smooth + 1
    if state.smooth > SHRINK_TICKS and state.cushion:
        state.cushion, state.smooth, state.credit = state.cushion - 1, 0, state.credit + 1
    due = max(1, min(state.credit, ticks + may_hurry, waiting - state.cushion - 1))
    state.credit -= due
    return int(due)


@inlined_subroutine
def _rounded(value: float) -> float:
    return float(np.float64(np.float32(value)))


@inlined_subroutine
def _goes_on(leg: Any, x: float, y: float, vx: float, vy: float, now: float) -> bool:
    """Whether its watchers, who carry its leg on, have it right."""
    walked = now - leg.start
    error = abs(leg.x + leg.vx * walked - x) + abs(leg.y + leg.vy * walked - y)
    return bool(error < 1e-6 and abs(leg.vx - vx) + abs(leg.vy - vy) < 1e-5)


@inlined_subroutine
def _is_blocked_at(nav: NavGrid, cell: float, x: float, y: float) -> bool:
    return is_blocked(nav.blocked, math.floor((x - nav.x) / cell), math.floor((y - nav.y) / cell))


@subroutine
def _slide(nav: NavGrid, cell: float, at: float, to: float, across: float, is_x: bool) -> float:
    """How far a free point gets along one axis. `across` is its place on the other."""
    if to == at:
        return at
    origin, other = (nav.x, nav.y) if is_x else (nav.y, nav.x)
    lane, way = math.floor((across - other) / cell), 1 if to > at else -1
    last = math.floor((to - origin) / cell + way * WALL_MARGIN)
    for place in range(math.floor((at - origin) / cell) + way, last + way, way):
        if is_blocked(nav.blocked, place if is_x else lane, lane if is_x else place):
            if way > 0:
                return max(at, origin + (place - WALL_MARGIN) * cell)
            return min(at, origin + (place + 1 + WALL_MARGIN) * cell)
    return to
