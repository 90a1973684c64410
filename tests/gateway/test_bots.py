import asyncio
import json
from collections import Counter

import pytest

from gateway.bots import Trace, run_bots
from gateway.bots.report import percentile
from gateway.bots.routes import spread, steer
from gateway.bots.trace.tracks import Sample, Track
from tests.gateway.fake_world import until


def bots_of(world):
    return [player for player in world.players.values() if not player.name.endswith("scout")]


def crossing():
    """One walker crosses the whole map in 6 s, and another comes for a moment."""
    fast = Track("fast", tuple(Sample(t, t, 0) for t in range(7)))
    return Trace((fast, Track("late", (Sample(3, 3, 1),))))


@pytest.mark.parametrize("seed", range(3))
def test_bots_do_not_bunch(seed):
    cells = Counter((x // 100, y // 50) for x, y in spread(400, 400, 200, seed))
    assert len(cells) == 16
    assert 20 <= min(cells.values()) <= max(cells.values()) <= 30


async def test_bots_walk_within_the_map_and_leave_none_behind(world):
    reports = []
    run = asyncio.create_task(run_bots([world.url], count=6, seconds=None, progress=reports.append))
    await until(lambda: sum(len(bot.moves) >= 2 for bot in world.players.values()) == 6)
    run.cancel()
    await asyncio.wait([run])
    await until(lambda: not any(player.on_map for player in world.players.values()))
    assert {bot.start for bot in bots_of(world)} == set(spread(6, 400, 200, 0))
    assert all(0 <= x <= 400 and 0 <= y <= 200 for bot in bots_of(world) for x, y in bot.moves)
    report = reports[-1]
    assert (report.connected, report.online, report.errors, report.missing_ticks) == (6, 0, 0, 0)
    assert report.enters >= 30
    assert report.latencies.total() >= 6
    assert report.bytes_per_second > report.frames_per_second > 0


async def test_second_run_does_not_resume_the_first_runs_players(world):
    for _ in range(2):
        report = json.loads(
            json.dumps((await run_bots([world.url], count=2, seconds=0.05)).as_dict())
        )
        assert (report["connected"], report["errors"]) == (2, 0)
    assert len(bots_of(world)) == 4


async def replay_until(world, condition):
    """A walker dashes from side to side for far longer than the test waits."""
    dash = Trace((Track("dash", tuple(Sample(n / 20, n % 2, 0) for n in range(2000))),))
    reports = []
    run = asyncio.create_task(
        run_bots([world.url], count=1, seconds=None, trace=dash, progress=reports.append)
    )
    await until(lambda: bots_of(world) and condition(bots_of(world)[-1]))
    run.cancel()
    await asyncio.wait([run])
    return reports[0], bots_of(world)[-1]


async def test_no_id_of_a_trace_goes_without_its_client(world):
    report = await run_bots([world.url], count=99, seconds=None, trace=crossing(), speed=30)
    assert (report.bots, report.connected, report.online, report.errors) == (2, 2, 0, 0)
    assert {bot.start for bot in bots_of(world)} == {(8, 68), (200, 132)}


async def test_trace_that_outruns_walking_is_caught_up_with(world):
    report, bot = await replay_until(world, lambda bot: len(bot.calls) >= 3)
    assert report.teleports >= len(bot.calls)
    assert all(at["y"] == 100 and 8 <= at["x"] <= 392 for _, at in bot.calls)


async def test_game_without_teleport_is_reported_once_for_each_bot(world):
    world.has_teleport = False
    report, bot = await replay_until(
        world, lambda bot: bot.calls and not bot.results and len(bot.moves) > 8
    )
    assert report.error_reasons == {"teleport: no such command (unknown_command)": 1}
    assert len(bot.calls) == 1


async def test_trace_does_not_run_past_the_seconds_given(world):
    report = await run_bots([world.url], count=1, seconds=0.2, trace=crossing(), speed=0.001)
    assert (report.bots, report.errors, report.online) == (1, 0, 0)


async def test_dead_world_is_errors_with_a_reason_not_a_clean_report(world):
    reports = []
    run = asyncio.create_task(run_bots([world.url], count=3, seconds=None, progress=reports.append))
    await until(lambda: reports and reports[0].online == 3)
    await world.stop()
    run.cancel()
    await asyncio.wait([run])
    assert reports[0].errors == 3

    report = await run_bots([world.url], count=3, seconds=60)
    assert (report.connected, report.errors, report.frames_per_second) == (0, 3, 0)
    assert "Connection refused" in next(iter(report.error_reasons))


def test_a_percentile_is_a_value_that_was_seen():
    latencies = Counter({40: 98, 90: 1, 700: 1})
    assert [percentile(latencies, percent) for percent in (50, 99, 100)] == [40, 90, 700]
    assert percentile(Counter(), 50) is None


async def test_resumes_and_time_played_are_counted_once_for_each_bot(world):
    reports = []
    run = asyncio.create_task(run_bots([world.url], count=3, seconds=None, progress=reports.append))
    await until(lambda: reports and reports[0].online == 3)
    report = reports[0]
    world.cut_connections()
    await until(lambda: report.resumes == 3)
    seconds, played, shown = report.seconds, report.client_seconds, len(reports)
    await until(lambda: len(reports) > shown)
    assert report.client_seconds - played == pytest.approx(3 * (report.seconds - seconds))
    assert (report.resumes, report.errors) == (3, 0)
    run.cancel()
    await asyncio.wait([run])


async def test_steering_bots_say_so_if_the_world_does_not_let_them(world):
    reports = []
    bots = run_bots([world.url], count=2, seconds=None, progress=reports.append, route=steer)
    run = asyncio.create_task(bots)
    await until(lambda: reports and reports[-1].errors == 2)
    run.cancel()
    await asyncio.wait([run])
    (reason,) = reports[-1].as_dict()["error_reasons"]
    assert "direct = true" in reason
