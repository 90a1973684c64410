"""Interpolation of others, and prediction of the player."""

import asyncio
import itertools
import math
import struct

import pytest

from tests.conformance.checks import PRECISION
from tests.conformance.driver import PATIENCE, until
from tests.conformance.game import CELL, SPEED, WALL
from tests.conformance.stage import scenario

RATE = 20


async def film(session, is_over):
    """Draw as a game would, until `is_over(picture)`. Return the pictures."""
    pictures = []
    async with asyncio.timeout(PATIENCE):
        while not pictures or not is_over(pictures[-1]):
            picture = await session.do("draw")
            picture["entities"] = {id: pose for id, *pose in picture["entities"]}
            pictures.append(picture)
            await asyncio.sleep(0.015)
    return pictures


async def pacing_thing(session):
    thing = await session.call("make", x=95, y=45)
    await session.call("pace", thing=thing, points=[[99, 45], [99, 48], [95, 45]])
    await until(lambda: thing in session.entities and any(session.entities[thing].velocity))
    return thing


@scenario
async def test_a_walk_is_drawn_smoothly_on_a_link_that_jitters_and_stalls(seat):
    link = await seat.link()
    link.delay = 0.06
    ann = await seat.join("ann", link.url)
    thing = await pacing_thing(ann)
    start = ann.tick
    pictures = await film(ann, lambda picture: picture["tick"] > start + 30)
    link.flowing.clear()  # it turns a corner meanwhile, of which the client hears too late
    pictures += await film(ann, lambda picture: picture["tick"] >= ann.tick + RATE / 2)
    assert (await ann.do("draw"))["tick"] <= ann.tick + RATE / 2
    link.flowing.set()
    stalled = ann.tick
    pictures += await film(ann, lambda picture: picture["tick"] > stalled + 30)

    assert await until(lambda: ann.round_trip) > link.delay
    assert any(picture["tick"] % 1 for picture in pictures)
    for one, other in itertools.pairwise(pictures):
        seconds = (other["tick"] - one["tick"]) / RATE
        assert seconds >= 0
        # After half a second on a wrong course, it has a quarter of a second to catch up.
        moved = math.dist(one["entities"][thing][:2], other["entities"][thing][:2])
        assert moved <= 6 * SPEED * seconds + PRECISION, (one, other)


@scenario
async def test_between_two_ticks_an_entity_is_between_its_two_places(seat):
    async def dart():
        """Return its places, by tick, from a teleport on and until the region skips a tick."""
        thing = await ann.call("make", x=80, y=45)
        await until(lambda: thing in ann.entities)
        since = len(ann.frames)
        await ann.call("dart", thing=thing, points=[[95, 45], [96, 45], [96, 46.3], [95, 45]])
        await until(lambda: ann.entities[thing].position[0] > 90)
        await ann.frames_pass(10)
        places = {}
        for frame, following in itertools.pairwise(ann.frames[since:]):
            if (position := frame.state.entities[thing].position)[0] > 90:
                places[frame.state.tick] = position
                if following.tick > frame.tick + 1:  # what was missed is caught up with gradually
                    places = {tick: at for tick, at in places.items() if tick <= frame.tick}
                    break
        return thing, places

    ann, ticks = await seat.join("ann"), []
    async with asyncio.timeout(PATIENCE):
        while len(ticks) < 3:
            thing, places = await dart()
            ticks = [tick for tick in places if tick + 1 in places][:20]
    for share in (0, 0.25, 0.5):
        poses = await ann.do("poses", entity=thing, ticks=[tick + share for tick in ticks])
        for tick, pose in zip(ticks, poses, strict=True):
            here, there = complex(*places[tick]), complex(*places[tick + 1])
            assert abs(complex(*pose[:2]) - here - (there - here) * share) < PRECISION, tick + share


@scenario
async def test_a_teleport_is_not_blended_and_a_turn_goes_the_short_way(seat):
    ann = await seat.join("ann")
    thing = await ann.call("make", x=80, y=50)
    await ann.call("turn", thing=thing, facing=3.0)
    await until(lambda: thing in ann.entities and ann.entities[thing].facing)
    await ann.frames_pass(4)
    start = ann.tick
    await ann.call("turn", thing=thing, facing=-3.0)
    await until(lambda: ann.entities[thing].facing < 0)
    await ann.frames_pass(4)
    await ann.call("jump", thing=thing, x=120, y=50)
    await until(lambda: ann.entities[thing].position == [120, 50])

    ticks = [start + quarter / 4 for quarter in range(4 * (ann.tick - start) + 1)]
    poses = await ann.do("poses", entity=thing, ticks=ticks)
    assert [x for x, _ in itertools.groupby(pose[0] for pose in poses)] == [80, 120]
    assert all(abs(pose[2]) <= math.pi + 1e-6 for pose in poses)
    facings = [pose[2] % math.tau for pose in poses]
    assert (facings[0], facings[-1]) == pytest.approx((3, math.tau - 3), abs=1e-3)
    assert all(-1e-6 <= b - a < 0.1 for a, b in itertools.pairwise(facings))


@scenario
async def test_a_call_carries_the_tick_that_was_drawn(seat):
    link = await seat.link()
    link.delay = 0.05
    ann = await seat.join("ann", link.url)
    thing = await ann.call("make", x=72, y=50)
    await ann.call("pace", thing=thing, points=[[128, 50], [72, 50]])
    await until(lambda: thing in ann.entities and ann.entities[thing].position[0] > 76)
    misses = []
    for _ in range(5):  # a hold-up of the machine can spoil one, by design
        picture, aimed = await asyncio.gather(ann.do("draw"), ann.call("aim", thing=thing))
        misses.append(math.dist(picture["entities"][0][1:3], aimed))
    assert sorted(misses)[2] < PRECISION


async def comes_to_rest(session):
    """Stop steering, and wait until the player is drawn where the server has it."""
    await session.do("steer", dx=0, dy=0, facing=None)
    pictures = await film(
        session,
        lambda picture: (
            not any(session.me.velocity)
            and math.dist(picture["predicted"][:2], session.me.position) < 0.001
        ),
    )
    return pictures[-1]["predicted"]


@scenario
async def test_steering_along_a_wall_and_over_a_border_needs_no_correction(seat):
    link, start = await seat.link(), seat.world.border - 6
    link.delay = 0.075
    ann = await seat.join("ann", link.url, at=(start, WALL - 2))
    await until(lambda: ann.can_steer and ann.terrain)
    region = (await seat.truth(ann))["region"]

    link.flowing.clear()
    await ann.do("steer", dx=7, dy=3, facing=-1.0)
    pictures = await film(ann, lambda picture: picture["predicted"][0] > start + 1)
    assert (ann.me.position[0], pictures[-1]["predicted"][2]) == pytest.approx(
        (start, -1), abs=1e-3
    )
    link.flowing.set()
    pictures += await film(ann, lambda picture: picture["predicted"][0] > start + 5)
    link.cut()
    pictures += await film(ann, lambda picture: picture["predicted"][0] > start + 14)
    await comes_to_rest(ann)
    await ann.frames_pass(10)
    x, y, _ = await comes_to_rest(ann)

    assert {frame.state.correction for frame in ann.frames} == {0}
    for one, other in itertools.pairwise(picture["predicted"] for picture in pictures):
        assert one[0] <= other[0] + 1e-9
        assert other[1] < WALL
    (vx,) = struct.unpack("f", struct.pack("f", 7 / math.hypot(7, 3) * SPEED))
    assert math.remainder(x - start, vx / RATE) == pytest.approx(0, abs=1e-9)
    assert y == pytest.approx(WALL - CELL / 256, abs=1e-9)
    truth = await seat.truth(ann)
    assert truth["position"][:2] == pytest.approx([x, y], abs=1e-3)
    assert truth["region"] != region


@scenario
async def test_what_the_client_could_not_know_is_corrected(seat):
    link = await seat.link()
    link.delay = 0.075
    ann = await seat.join("ann", link.url)
    await until(lambda: ann.can_steer)
    await ann.do("steer", dx=0, dy=-1, facing=None)
    await until(lambda: ann.me.position[1] < 49)
    assert ann.me.facing == pytest.approx(-math.pi / 2, abs=1e-3)
    await ann.call("hobble", speed=2)
    await until(lambda: any(frame.state.correction for frame in ann.frames))
    await comes_to_rest(ann)

    await ann.call("hobble", speed=2, may_steer=False)
    await until(lambda: not ann.can_steer)
    await ann.do("steer", dx=1, dy=0, facing=None)
    await ann.frames_pass(8)
    assert (await ann.do("draw"))["predicted"][0] == ann.me.position[0] == pytest.approx(100)
