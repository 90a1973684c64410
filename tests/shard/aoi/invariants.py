"""The invariants that the modules of `shard.aoi` state, checked from outside after an update."""

import numpy as np

from shard.aoi.containers.memory import LANES, NONE
from shard.aoi.containers.pair_table import COUNT
from shard.aoi.indexes.cross_list.cross_list import CrossList
from shard.aoi.indexes.cross_list.nodes import END, HIGH, LOW, POINT
from shard.aoi.indexes.grid.nine_cells import NineCells
from shard.aoi.pairs.pair_states import CEILING, MOST, PAIRS
from shard.aoi.visibility.rules import UNSEEN


def check_structures(space):
    space = getattr(space, "_ranges", space)
    rows, present = space._entities.rows, space._entities.present()
    assert len(present) == len(space) + len(space._helpers)
    ledger = space._relations.ledger
    kept, due = check_sets(ledger.sets), candidates(space._entities, present)
    assert len(kept) == ledger.tally[PAIRS] <= ledger.tally[CEILING]
    assert space._relations.piled_up == (len(due) > ledger.tally[MOST])
    assert np.isin(kept, due).all()
    missing, owed = np.setdiff1d(due, kept), space._relations.owed
    assert (np.isin(missing >> 32, owed) | np.isin(missing & NONE, owed)).all()
    if isinstance(space._index, CrossList):
        for axis, name in zip(space._index.axes, "xy", strict=True):
            check_list(axis.links, rows[name], rows["reach"], rows["layer"], present)
    if isinstance(space._index, NineCells):
        lattices = [lattice.cells for lattice in space._index.lattices.values()]
        watchers = sum(check_lattice(cells, rows, present) for cells in lattices)
        assert watchers == np.count_nonzero(rows["reach"][present] >= 0)
    check_grid(space._locator.cells, rows, present)


def check_list(links, coordinates, reaches, layers, present):
    following, tags = links.nodes["next"].tolist(), links.nodes["tag"].tolist()
    order = [0, following[0]]
    while tags[order[-1]] != END:
        order.append(following[order[-1]])
        assert len(order) <= len(tags), "the links form a loop"
    assert links.nodes["previous"][order[1:]].tolist() == order[:-1]

    nodes = links.nodes[order[1:-1]]
    keys, slots, kinds = nodes["key"], nodes["tag"] >> 2, nodes["tag"] & 3
    ranks = list(zip(layers[slots].tolist(), keys.tolist(), kinds.tolist(), strict=True))
    assert np.array_equal(nodes["layer"], layers[slots])
    assert ranks == sorted(ranks)
    assert links.places[nodes["tag"]].tolist() == order[1:-1]

    points = kinds == POINT
    assert sorted(slots[points]) == present.tolist()
    assert np.array_equal(keys[points], coordinates[slots[points]])
    for kind, outwards in (LOW, -np.inf), (HIGH, np.inf):
        edges, owners = keys[kinds == kind], slots[kinds == kind]
        assert sorted(owners) == present[reaches[present] >= 0].tolist()
        assert (abs(edges - coordinates[owners]) <= reaches[owners]).all()
        assert (abs(np.nextafter(edges, outwards) - coordinates[owners]) > reaches[owners]).all()


def check_lattice(cells, rows, present):
    """Returns how many watchers it has."""
    headers, entries = cells.sets.headers, cells.directory.entries
    sets = np.repeat(np.arange(len(headers)), headers["size"])
    seats = np.arange(len(sets)) - np.searchsorted(sets, sets)
    slots = cells.sets.pool[headers["line"][sets] * LANES + seats] >> 4
    assert len(np.unique(sets >> 1)) == cells.directory.marks[COUNT], "an empty cell stays open"
    assert len(np.unique(sets << 32 | slots)) == len(slots)

    keys, blocks = entries["first"][sets >> 1], cells.filings[2 * slots + (sets & 1)]
    row = (keys + 2**31) >> 32
    column = keys - (row << 32)
    assert ((blocks["left"] <= column) & (column < blocks["right"])).all()
    assert ((blocks["low"] <= row) & (row < blocks["high"])).all()
    assert np.array_equal(entries["second"][sets >> 1], rows["layer"][slots])
    every = cells.filings
    assert ((every["right"] - every["left"]) * (every["high"] - every["low"])).sum() == len(slots)

    occupies = sets & 1 == 0
    assert np.array_equal(np.sort(slots[occupies]), present)
    assert np.array_equal(cells.seats[slots[occupies]], seats[occupies])
    for axis, line in ("x", column), ("y", row):
        due = np.floor(rows[axis][slots[occupies]] * cells.scale).clip(-(2**30), 2**30)
        assert np.array_equal(line[occupies], due)
    reaches = rows["reach"][present]
    watchers = present[(cells.over < reaches) & (reaches <= cells.up_to)]
    assert np.array_equal(np.unique(slots[~occupies]), watchers)
    assert cells.watchers[0] == len(watchers)
    return len(watchers)


def check_sets(sets):
    headers = sets.headers
    starts = headers["line"].astype(np.int64) * LANES
    assert (headers["size"] <= headers["room"]).all()
    blocks = np.flatnonzero(headers["room"])
    blocks = blocks[np.argsort(starts[blocks])]
    ends = starts[blocks] + headers["room"][blocks]
    assert (ends <= np.append(starts[blocks[1:]], sets.top[0])).all(), "sets overlap"
    assert sets.top[0] <= len(sets.pool)

    owners = np.repeat(np.arange(len(headers)), headers["size"])
    offsets = np.arange(len(owners)) - np.searchsorted(owners, owners)
    members = sets.pool[starts[owners] + offsets].astype(np.int64)
    others, bonds = members >> 4, members & 15
    assert bonds.all()
    forward = (owners << 32) + members
    backward = (others << 32) + (owners << 4) + (bonds >> 2) + (bonds << 2 & 15)
    assert np.array_equal(np.sort(forward), np.sort(backward))
    return np.sort((owners << 32 | others)[bonds & 2 != 0])


def candidates(entities, present):
    alive = entities.rows[present]
    x, y, reach, layer = (alive[name].copy() for name in ("x", "y", "reach", "layer"))
    one, two = np.nonzero(abs(x - x[:, None]) <= reach[:, None])
    kept = (abs(y[two] - y[one]) <= reach[one]) & (layer[one] == layer[two])
    watchers, targets = (present[i[kept]].astype(np.int64) for i in (one, two))
    kept = entities.rows["marks"][targets] & UNSEEN == 0
    return (watchers << 32 | targets)[kept & (targets != entities.traits["owner"][watchers])]


def check_grid(cells, rows, present):
    following, previous = cells.members["next"].tolist(), cells.members["previous"].tolist()
    filed = []
    for first in cells.buckets[cells.buckets != NONE].tolist():
        before, slot = NONE, first
        while slot != NONE:
            assert previous[slot] == before
            filed.append(slot)
            before, slot = slot, following[slot]
    assert sorted(filed) == present.tolist()
    assert (cells.reaches[cells.members["level"][present]] >= rows["reach"][present]).all()
