"""The process that owns one region."""

import asyncio
import gc
import math
import os
import time
from functools import cache, partial

from cluster.coordinator.code_follower import CodeFollower
from cluster.coordinator.messages import HAS_TASKS, Report
from cluster.game_code.loader import CodeLoader
from cluster.logs.writing import set_context
from cluster.metrics.series import REGION_SERIES
from cluster.metrics.timing import TickTimer
from cluster.operating_system.heap import release_memory
from cluster.roles.base import MemberProcess, MustRestart, numeric_fields, until
from cluster.roles.crash_marker_file import map_slots
from shard.game.instance import PlainInstance
from shard.runtime.crash_marker import CrashMarker
from shard.shard import Shard
from shard.warmup import prepare_terrains, warm_up

_LOAD_SECONDS = 1.0
"""The load is averaged over about this long."""

_FIRST_TICKS = 3
"""These ticks load or populate the region, so they are left out of its load."""

_MAX_LOAD = 5.0

_RELEASE_SECONDS = 10.0

_COLLECT_SECONDS = 1.0
"""So long after a deploy the old code's region is freed, which would have lengthened the pause."""

_RETIRED_SECONDS = 10.0
"""How long a retired region waits for the coordinator to end it. The store may tell the region
first, and exiting at once would look like a crash."""


_warm_up_once = cache(warm_up)


class RegionProcess(MemberProcess):
    @classmethod
    def prepare(cls, code: CodeLoader) -> None:
        _warm_up_once()
        code.install(code.bundles.current(), prepare_terrains)

    async def open(self) -> None:
        loader, region = self._context.code, self._address.number
        crash_marker = CrashMarker(
            map_slots(self._context.crash_marker) if self._context.crash_marker else None,
            self._context.appointment.set_aside,
        )
        code = loader.install(loader.bundles.current(), prepare_terrains)
        shard = Shard(region, code, os.urandom(16), crash_marker=crash_marker)
        self._shard, self._cpu_time, self._fenced_at = shard, 0.0, math.inf
        stopwatch = shard.stats.stopwatch = self._context.shared_clock or time.perf_counter
        self._note_new_code()
        self._export(lambda: shard.stats, REGION_SERIES, region=str(region))
        set_context(lambda: {"region": region, "epoch": shard.epoch, "tick": shard.tick})
        # A game may take long to import, and this tells the watchdog that it is no hang.
        exempt = shard.time_limit.exempt()
        load = exempt(partial(loader.load, prepare=prepare_terrains))
        install = exempt(partial(loader.install, prepare=prepare_terrains))
        self._drive_member(
            TickTimer(shard, lambda: shard.stats.ticks, self._record_tick, stopwatch),
            self._report,
            self._check_fence,
            lambda: (shard.stats.phase_began, *crash_marker.slots, id(shard.time_limit.running)),
            shard.time_limit,
            CodeFollower(shard, load, install),
        )
        self._membership.on_set_aside = crash_marker.set_aside.update

    async def close(self) -> None:
        self._shard.stop()
        self._driver.wake()
        await until(lambda: self._shard.stopped, every=0.02)

    def _note_new_code(self) -> None:
        """Start each count at 0, or Prometheus would not see a class's first error as a rise."""
        stats, rules = self._shard.stats, self._shard.code.rules
        self._version, self._ticks_before = self._shard.code.version, stats.ticks
        kinds = (kind.name for kind in rules.kinds if kind.cls is not PlainInstance)
        zeros = dict.fromkeys([rules.game.__name__, *kinds], 0)
        stats.handler_failures.update(zeros)  # a Counter adds
        stats.interruptions.update(zeros)

    def _check_fence(self) -> None:
        if fenced := self._shard.fenced:
            self._fenced_at = min(self._fenced_at, now := self._clock())
            if not fenced.retired or now - self._fenced_at > _RETIRED_SECONDS:
                raise MustRestart(fenced.reason)

    def _record_tick(self, seconds: float) -> None:
        stats, rate = self._shard.stats, self._world.file.world.tick_rate
        stats.tick_duration.observe(seconds)
        if self._shard.code.version != self._version:
            self._note_new_code()
            asyncio.get_running_loop().call_later(_COLLECT_SECONDS, gc.collect)
        ticks = stats.ticks - self._ticks_before
        if ticks % round(_RELEASE_SECONDS * rate) == _FIRST_TICKS:
            asyncio.get_running_loop().call_soon(release_memory)  # once this tick's frames are out
        before, self._cpu_time = self._cpu_time, time.thread_time()
        # Regions that share a thread would each count the CPU time of all.
        busy = seconds if self._context.shared_clock else self._cpu_time - before
        share = min(busy * rate, _MAX_LOAD) if ticks > _FIRST_TICKS else 0
        stats.load += (share - stats.load) / max(1.0, _LOAD_SECONDS * rate)

    def _report(self) -> Report:
        shard = self._shard
        stats = numeric_fields(shard.stats) | {
            "epoch": shard.epoch,
            "tick": shard.tick,
            "handler_errors": shard.stats.handler_errors,
            **({HAS_TASKS: 1} if shard.code.rules.tasks else {}),
        }
        instances = shard.region.instances.listing() if shard.region else []
        return Report(shard.running, stats, shard.bounds, shard.stats.overload, instances=instances)
