"""Seeded grids of several kinds, and SciPy's shortest ways over them."""

import math
import random

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import dijkstra, minimum_spanning_tree


def maze(side, width, loops=0.0, seed=0, winding=True):
    """Corridors of `width` between walls of one cell, a share `loops` of which is then removed.

    A winding maze is dug depth first, and has far longer ways than a random spanning tree.
    """
    count, rng = (side + 1) // (width + 1), np.random.default_rng(seed)
    plan = np.ones((2 * count - 1, 2 * count - 1), bool)
    plan[::2, ::2] = False
    rooms, others = _dig(count, seed) if winding else _span(count, rng)
    plan[rooms // count + others // count, rooms % count + others % count] = False
    for walls in plan[::2, 1::2], plan[1::2, ::2]:
        walls &= rng.random(walls.shape) >= loops
    sizes = np.resize([width, 1], len(plan))
    blocked = plan.repeat(sizes, 0).repeat(sizes, 1)
    return np.pad(blocked, (0, side - len(blocked)), constant_values=True)


def _dig(count, seed):
    choice, unvisited = random.Random(seed).choice, bytearray([1]) * count**2
    stack, passages, unvisited[0] = [0], [], 0
    while stack:
        room = stack[-1]
        row, column = divmod(room, count)
        ways = (-1, column), (1, count - 1 - column), (-count, row), (count, count - 1 - row)
        if others := [room + step for step, inside in ways if inside and unvisited[room + step]]:
            stack.append(choice(others))
            unvisited[stack[-1]] = 0
            passages += room, stack[-1]
        else:
            stack.pop()
    return np.reshape(passages, (-1, 2)).T


def _span(count, rng):
    rooms = np.arange(count**2).reshape(count, count)
    pairs = np.r_[rooms[:, 1:].flat, rooms[1:].flat], np.r_[rooms[:, :-1].flat, rooms[:-1].flat]
    graph = coo_array((1 + rng.random(len(pairs[0])), pairs), (count**2, count**2))
    return minimum_spanning_tree(graph).nonzero()


def rooms(side, size, seed=0):
    """Square rooms. Four walls in five have a door of one cell."""
    blocked, rng = np.zeros((side, side), bool), np.random.default_rng(seed)
    for grid in blocked, blocked.T:
        grid[size :: size + 1] = True
    for grid in blocked, blocked.T:
        for row in range(size, side, size + 1):
            doors = np.arange(0, side - size, size + 1)
            doors += rng.integers(size, size=len(doors))
            grid[row, doors[rng.random(len(doors)) < 0.8]] = False
    return blocked


def scattered(side, share, seed=0):
    return np.random.default_rng(seed).random((side, side), np.float32) < share


def long_wall(side):
    """Open ground, nearly cut in two."""
    blocked = np.zeros((side, side), bool)
    blocked[side // 2 + 5, 3:] = True
    return blocked


def free_points(blocked, count, rng):
    """Centres of free cells."""
    rows, columns = np.divmod(rng.choice(np.flatnonzero(~blocked), count), blocked.shape[1])
    return list(zip((columns + 0.5).tolist(), (rows + 0.5).tolist(), strict=True))


def shortest_ways(blocked):
    """A function that gives, by row and column, the length of the shortest way from a point.

    Steps go to eight neighbours and cut no corner.
    """
    free, number = ~blocked, np.arange(blocked.size, dtype=np.int32).reshape(blocked.shape)
    square = free[1:, 1:] & free[1:, :-1] & free[:-1, 1:] & free[:-1, :-1]
    steps = [
        (number[:, 1:], number[:, :-1], free[:, 1:] & free[:, :-1], 1.0),
        (number[1:], number[:-1], free[1:] & free[:-1], 1.0),
        (number[1:, 1:], number[:-1, :-1], square, math.sqrt(2)),
        (number[1:, :-1], number[:-1, 1:], square, math.sqrt(2)),
    ]
    ones, others, lengths = map(
        np.concatenate,
        zip(*[(a[on], b[on], np.full(on.sum(), far)) for a, b, on, far in steps], strict=True),
    )
    graph = coo_array((lengths, (ones, others)), (blocked.size, blocked.size)).tocsr()

    def lengths_from(point):
        source = number[int(point[1]), int(point[0])]
        return dijkstra(graph, directed=False, indices=source).reshape(blocked.shape)

    return lengths_from


def length(start, path):
    return float(np.hypot(*np.diff([start, *path], axis=0).T).sum())
