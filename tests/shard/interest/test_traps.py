"""Traps against a check of every pair."""

import math
from random import Random

import numpy as np
import pytest

from shard.aoi import Room, Rooms
from shard.clock import GameTime
from shard.entities.layers import Layers
from shard.entities.leg import Leg
from shard.entities.table import OWNED, Table
from shard.entities.updates import Updates
from shard.interest.tick_paths import TickPaths
from shard.interest.traps import Traps
from shard.settings import WorldSettings

PASSES = np.array([[True, False, False], [True, True, False]])
WALL = 30


@pytest.mark.parametrize("has_rooms", [False, True])
@pytest.mark.parametrize("radii", [(0, 1, 3), (1, 1, 1, 40), (25,)])
def test_each_trap_reports_whoever_is_inside_whenever_that_changes(radii, has_rooms):
    random, table = Random(1), Table()
    rooms = Rooms([Room("west", (-99, -99, WALL, 99))]) if has_rooms else None
    updates = Updates()
    paths = TickPaths(table, updates, GameTime(20, 1), 50)
    traps = Traps(table, Layers(table, WorldSettings().maps), rooms, paths)
    wanted, reported, changes = {}, {}, 0

    def is_inside(row, other, radius, kinds):
        here, there = table.positions[row, :2], table.positions[other, :2]
        walled = has_rooms and (here[0] <= WALL) != (there[0] <= WALL)
        noticed = PASSES[kinds, table.kind[other]] and not table.unseen[other] and not walled
        near = math.dist(here, there) <= radius and table.layer[row] == table.layer[other]
        return row != other and noticed and near

    for tick in range(30):
        for entity in range(6 * tick, 6 * tick + 6):
            place = Leg.standing(random.randrange(20, 40), random.randrange(20), 0.0, 0.0)
            row = table.add(entity, OWNED, place, 0.0)
            table.kind[row], table.layer[row] = random.randrange(3), random.randrange(2)
            table.unseen[row] = random.random() < 0.1
            for number in range(1, random.randrange(4)):
                wanted[row, number] = random.choice(radii), random.randrange(2)
                traps.add(row, number, *wanted[row, number])
        gone, trimmed = random.sample(list(table.row_of.values()), 2)
        table.remove(gone)
        for row, kept in (gone, set()), (trimmed, {2}):
            traps.keep_only(row, kept)
            for held in wanted, reported:
                for number in {1, 2} - kept:
                    held.pop((row, number), None)
        rows = list(table.row_of.values())
        for row in random.sample(rows, len(rows) // 3):
            table.positions[row, random.randrange(2)] += random.choice([-1, 1])

        updates.landed.update(rows)
        for row, number, ids, gone in traps.changed(PASSES, has_anything_changed=True):
            assert not gone
            assert reported.get((row, number)) != sorted(ids)
            reported[row, number], changes = sorted(ids), changes + bool(ids)
        assert reported == {
            (row, number): sorted(table.id[o] for o in rows if is_inside(row, o, *trap))
            for (row, number), trap in wanted.items()
        }
        table.end_tick()
    assert changes > 50


@pytest.mark.parametrize("radii", [(0.2, 0.5), (0.5, 6)])
def test_each_trap_is_touched_by_those_that_small_steps_along_both_paths_find_in_it(radii):
    random, table, updates, time = Random(2), Table(), Updates(), GameTime(20, 1)
    paths = TickPaths(table, updates, time, 50)
    traps = Traps(table, Layers(table, WorldSettings().maps), None, paths)
    radius_of, moments, passes = {}, np.linspace(0, 1, 1001), 0
    for entity in range(60):
        row = table.add(entity, OWNED, Leg.standing(*np.divmod(entity * 2.0, 15), 0.0, 0.0), 0.0)
        radius_of[row] = random.choice(radii)
        traps.add(row, 1, radius_of[row], 0)
    inside = {}

    for tick in range(2, 8):
        table.end_tick()
        updates.clear()
        paths.end_tick(has_anything_changed=True)
        time.set_tick(tick)
        tracks = {}
        for row in radius_of:
            shares = [0, *sorted(random.random() for _ in range(random.randrange(4))), 1]
            points = [table.positions[row, :2].copy()]
            for span in np.diff(shares):
                points.append(points[-1] + [random.uniform(-1.7, 1.7) * span for _ in "xy"])
            turns = [(time.before + s / 20, *p) for s, p in zip(shares, points, strict=True)][1:-1]
            if turns:
                table.set_leg(row, Leg.standing(*turns[-1][1:], 0.0, turns[-1][0]))
                updates.corners[row] = turns[:-1]
            table.positions[row, :2] = points[-1]
            tracks[row] = np.array([np.interp(moments, shares, xs) for xs in np.transpose(points)])

        readings = {r.row: r for r in traps.changed(PASSES, has_anything_changed=True)}
        for row, radius in radius_of.items():
            _, _, touched, gone = readings.get(row, (0, 0, inside.get(row), []))
            inside[row] = [entity for entity in touched if entity not in gone]
            gaps = {table.id[o]: np.hypot(*(tracks[o] - tracks[row])) for o in tracks if o != row}
            assert set(inside[row]) == {e for e, gap in gaps.items() if gap[-1] <= radius}
            assert {e for e, gap in gaps.items() if gap.min() <= radius} <= set(touched)
            assert all(gaps[entity].min() <= radius + 0.005 for entity in touched)
            if row in readings:
                entries = [np.argmax(gaps[e] <= radius) for e in touched if gaps[e].min() <= radius]
                assert entries == sorted(entries)
            passes += sum(gaps[entity][0] > radius for entity in gone)
    assert passes > 10
