"""Recorded pedestrians, one client each, in a world whose borders cross the crowd."""

import math
import os
from pathlib import Path

import pytest

from gateway.bots import read_trace
from shard.region_map import RegionMap
from shard.views import View
from tests.cluster.simulation.worlds import World

SIDE = 400
MARGIN = 4
TIME_SCALE = 2
"""Recorded seconds to a second of play. At this scale people walk at about 50 units a second."""


@pytest.fixture(scope="module")
def tracks():
    path = os.environ.get("WORLDSHARD_UCY_TRACE")
    if not path or not Path(path).is_file():
        pytest.skip("set WORLDSHARD_UCY_TRACE to a CSV of the UCY students03 recording")
    return read_trace(path).fitted(SIDE, SIDE).tracks


def crossings(track, rectangles):
    """How often a walker gets more than the margin beyond the rectangle that it was in."""

    def near(rectangle, sample, margin):
        x0, y0, x1, y1 = rectangle
        return x0 - margin <= sample.x < x1 + margin and y0 - margin <= sample.y < y1 + margin

    visited = []
    for sample in track.samples:
        if not visited or not near(visited[-1], sample, MARGIN):
            visited.append(next(each for each in rectangles if near(each, sample, 0)))
    return len(visited) - 1


@pytest.mark.parametrize("shards", [1, 2, 4, 9])
def test_every_view_on_every_tick_equals_the_oracle(tracks, shards):
    world = World(shards, width=SIDE, height=SIDE, view=View(50, 55))
    waiting = sorted(tracks, key=lambda track: track.start, reverse=True)
    walking, first_tick = {}, world.tick
    while waiting or walking:
        now = (world.tick - first_tick) / 20 * TIME_SCALE
        while waiting and waiting[-1].start <= now:
            track = waiting.pop()
            client = world.connect(f"walker {len(waiting)}", {"at": track.position_at(now)})
            walking[world.oracle.watch(client)] = track, None
        for client, (track, goal) in list(walking.items()):
            sample = track.sample_after(now)
            if not client.frames or (sample is not None and sample is goal):
                continue
            if sample is None:
                client.log_out()
                del walking[client]
                continue
            walking[client] = track, sample
            if math.dist(client.me.position, (sample.x, sample.y)) > 30:
                client.call("jump", x=sample.x, y=sample.y)
            else:
                client.move_to(sample.x, sample.y)
        world.step()
    world.step(3)

    assert len(world.oracle.last_frame) == len(tracks)
    assert world.oracle.pairs_checked > 5 * world.oracle.frames_checked > 250_000
    assert world.total("entities") == world.total("missed_deadlines") == 0
    rectangles = RegionMap.even(SIDE, SIDE, shards).bounds.values()
    expected = sum(crossings(track, rectangles) for track in tracks)
    assert world.total("handoffs_out") == pytest.approx(expected, rel=0.05)
    if shards > 1:
        assert world.oracle.pairs_across_borders > 50_000
