"""Works out which rooms see each other through doors.

A *chain* is a walk from room to room through doors. Its *gates* are the spans of the doors that
have one, each as (left post, right post) to someone walking through. A straight line passes all the
gates exactly when every left post is on its left and every right post on its right; that is, when
all arrows from a right post to a left post point into one open half-plane.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from shard.aoi.containers.arrays import Flags
from shard.aoi.rooms.areas import Point

Span = tuple[Point, Point]
Opening = tuple[int, int, Span | None]  # a door, with the numbers of its two rooms

MAX_CHAINS = 500_000  # with gates, over all rooms
_GRAZING = 1e-9  # radians: a fan of sight lines narrower than this shows nothing


class _Chain(NamedTuple):
    room: int  # where it ends
    gates: tuple[Span, ...] = ()
    least: float = 0.0  # the angles of its arrows, from that of the first gate
    most: float = 0.0


def through_doors(room_count: int, openings: Sequence[Opening], max_doors: int) -> Flags:
    """`sees[a, b]`: whether a chain of at most `max_doors` doors with a sight line joins them."""
    exits: list[list[tuple[int, Span | None]]] = [[] for _ in range(room_count)]
    for one, other, span in openings:
        exits[one].append((other, span))
        exits[other].append((one, span))
    sees = np.zeros((room_count, room_count), np.bool_)
    gated = 0
    for room in range(room_count):
        for chain in _chains(room, exits, max_doors):
            sees[room, chain.room] = True
            gated += bool(chain.gates)
            if gated > MAX_CHAINS:
                raise ValueError(
                    f"max_doors {max_doors} leaves over {MAX_CHAINS:,} chains of doors to trace; "
                    "lower it"
                )
    return sees | sees.T


def _chains(
    room: int, exits: list[list[tuple[int, Span | None]]], max_doors: int
) -> Iterator[_Chain]:
    """Every distinct chain from a room that has a sight line, shortest first."""
    latest = [_Chain(room)]
    met = set(latest)
    yield from latest
    for _ in range(max_doors):
        shorter, latest = latest, []
        for chain in shorter:
            for beyond, span in exits[chain.room]:
                for longer in _extended(chain, beyond, span):
                    if longer not in met:
                        met.add(longer)
                        latest.append(longer)
                        yield longer
        if not latest:
            return


def _extended(chain: _Chain, room: int, span: Span | None) -> Iterator[_Chain]:
    if span is None:
        yield chain._replace(room=room)
        return
    for gate in (span, (span[1], span[0])):
        if gate in chain.gates:
            return
        gates = (*chain.gates, gate)
        arrows = [(gate[0], right) for _, right in gates] + [(left, gate[1]) for left, _ in gates]
        if any(left == right for left, right in arrows):
            continue
        base = _angle(*gates[0])
        angles = [math.remainder(_angle(*arrow) - base, math.tau) for arrow in arrows]
        least, most = min(chain.least, *angles), max(chain.most, *angles)
        if most - least < math.pi - _GRAZING and _in_order(gates, base + (least + most) / 2):
            yield _Chain(room, gates, least, most)


def _angle(left: Point, right: Point) -> float:
    return math.atan2(left[1] - right[1], left[0] - right[0])


def _in_order(gates: tuple[Span, ...], leftward: float) -> bool:
    """Whether a line through all the gates, with `leftward` on its left, meets the last one last.

    Spans do not cross each other, so testing one such line is enough.
    """
    if len(gates) == 1:
        return True
    cos, sin = math.cos(leftward), math.sin(leftward)
    posts = [[(x * cos + y * sin, x * sin - y * cos) for x, y in gate] for gate in gates]
    line = (min(left[0] for left, _ in posts) + max(right[0] for _, right in posts)) / 2
    before, last = (
        right[1] + (left[1] - right[1]) * (line - right[0]) / (left[0] - right[0] or math.inf)
        for left, right in posts[-2:]
    )
    return before <= last
