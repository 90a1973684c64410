"""Moves bots: at random, or along a recorded track."""

import asyncio
import math
import random
import time
from collections.abc import Awaitable, Callable

from gateway.bots.bot import Bot
from gateway.bots.trace.tracks import Track

TURN_SECONDS = 1.0
STEER_SECONDS = 0.2

CATCH_UP_DISTANCE = 5.0
"""A bot this far from where its track says it is teleports there."""

MIN_STEP_SECONDS = 0.05
"""However dense a trace is, a bot sends no more inputs than this allows."""

_PLASTIC = 1.324717957244746  # the plastic ratio, on which the R2 sequence is built

Behaviour = Callable[[Bot, float, float, random.Random], Awaitable[None]]
"""Moves a bot on a map of some width and height, for as long as it plays."""


def spread(count: int, width: float, height: float, seed: int) -> list[tuple[float, float]]:
    """Points that cover the map evenly whatever their number: the R2 sequence."""
    rng = random.Random(seed)
    x, y = rng.random(), rng.random()
    return [
        ((x + n / _PLASTIC) % 1 * width, (y + n / _PLASTIC**2) % 1 * height) for n in range(count)
    ]


async def wander(bot: Bot, width: float, height: float, rng: random.Random) -> None:
    """Head for a far point, so as never to arrive, and turn once a second."""
    reach = min(width, height) / 2
    pause = rng.uniform(0, TURN_SECONDS)  # so that bots do not all turn in one tick
    while bot.playing:
        x, y = bot.position
        heading = rng.uniform(0, math.tau)
        dx, dy = reach * math.cos(heading), reach * math.sin(heading)
        bot.move_to(
            x + dx if 0 <= x + dx <= width else x - dx, y + dy if 0 <= y + dy <= height else y - dy
        )
        await asyncio.sleep(pause)
        pause = TURN_SECONDS


async def steer(bot: Bot, width: float, height: float, rng: random.Random) -> None:
    """Play as if with keys, taking a new direction five times a second."""
    await asyncio.sleep(rng.uniform(0, STEER_SECONDS))
    while bot.playing:
        heading, turn_at = rng.uniform(0, math.tau), time.monotonic() + STEER_SECONDS
        bot.steer(math.cos(heading), math.sin(heading))
        while bot.playing and (now := time.monotonic()) < turn_at:
            pause = min(bot.take_steps(), turn_at) - now
            await asyncio.sleep(max(pause, 0.001))  # uvloop rounds less down to nothing


async def follow(bot: Bot, track: Track, trace_time: Callable[[], float], speed: float) -> None:
    """Walk from sample to sample until the track ends."""
    now = trace_time()
    while bot.playing and (goal := track.sample_after(now)):
        here = track.position_at(now)
        if math.dist(bot.position, here) > CATCH_UP_DISTANCE:
            bot.teleport(*here)
        bot.move_to(goal.x, goal.y)
        await asyncio.sleep(max((goal.time - now) / speed, MIN_STEP_SECONDS))
        now = max(trace_time(), goal.time)
