"""One run: a world made from a seed, a period of faults, and then time to recover."""

import math
import traceback
from collections import Counter
from functools import partial
from random import Random
from unittest.mock import patch

from cluster.coordinator.machine import DesiredState
from cluster.simulation import LinkConditions, Simulation
from cluster.store import open_store
from shard.game.rules import Rules
from shard.machine import COORDINATOR, STORE, Role
from shard.runtime import table_loading
from shard.settings import WorldSettings
from shard.views import View
from tests.storm import game
from tests.storm.bots import Bots
from tests.storm.faults import FAULTS
from tests.storm.inspector import StormInspector
from tests.storm.outside import Outside
from tests.storm.pool import FaultyPool
from tests.storm.recorder import Recorder
from tests.storm.store_thread import StoreThread
from tests.storm.trace import Trace
from tests.storm.triggers import Triggers

STORM_TICKS = 60
QUIET_SECONDS = 1.2
"""At rest for this long, every view has healed and every timer has fired."""
RECOVERY_SECONDS = 60.0
"""The coordinator waits longer and longer for an address whose processes keep failing."""


class Storm:
    rules = Rules.from_module(game)

    def __init__(self, seed, store):
        """`store` says where a new world can be kept."""
        random = self.random = Random(f"storm {seed}")
        shards, gateways = random.choice([1, 2, 2, 2, 3, 3, 4, 4, 5, 6]), random.randint(1, 3)
        settings = WorldSettings(
            width=random.choice([120, 200, 360]),
            height=120,
            tick_rate=random.choice([10, 10, 20]),
            seed=seed,
            max_speed=game.SPEED,
            view=View(30, 35),
            direct=True,
            index=random.choice(["cross_list", "grid"]),
            grace=random.choice([0.5, 2.0, 10.0]),
        )
        settings = self._adjust(settings)
        self.conditions = LinkConditions(
            drop=random.choice([0, 0, 0.02, 0.1]),
            repeat=random.choice([0, 0.05, 0.2]),
            late=random.choice([0, 0, 0.05, 0.2]),
            lateness=random.choice([0.05, 0.2, 0.8]),
        )
        self.hang_timeout = random.choice([1.0, 1.0, 2.0])
        self.counts = Counter()
        self.timeline = [
            f"seed {seed}: {shards} shards, {gateways} gateways, timeout {self.hang_timeout} s",
            settings,
            self.conditions,
        ]
        initial_kinds = [kind.__name__ for kind in game.INITIAL_KINDS]
        constants = settings.tick_rate, 30, 35, game.SPEED, game.PURSE, game.PERIOD
        self.trace = Trace(*constants, initial_kinds, nearest=settings.nearest)
        self.world = Simulation(
            settings,
            self.rules,
            shards=shards,
            gateways=gateways,
            workers=1 + seed % 2,
            seed=seed,
            on_error=self._raised,
            store=store,
        )
        self.network = self.world.network
        self.recorder = Recorder(self.world, self.trace)
        self.triggers = Triggers(self)
        self.bots = Bots(self, random.randint(3, 5))
        self.outside = Outside(self, seed)
        self.inspector = StormInspector(self, seed) if seed % 4 == 3 else None
        self.network.before_send = self._sending
        self.network.before_receive = self._receiving
        self.network.is_routed = self._is_routed
        self.network.on_link_fault = self._link_fault
        self._cluster_deaths = 0
        self._location, self._gateways, self._writers = store, gateways, 1 + seed % 3
        self.isolated = {}
        """The `Isolation` of each process that the pool has been unable to reach."""
        self.store_thread = self.world.store_thread = StoreThread(self)
        self.world.start(STORE)
        self._start_coordinator()
        self.network.run_until(self.now + 0.01)  # each process waits for its first directory

    @property
    def now(self):
        return self.network.now

    @property
    def newest_tick(self):
        return max((commit.tick for commit in self.recorder.newest.values()), default=0)

    def run(self):
        try:
            # In such small slices, a load lasts long enough for faults to strike it.
            with patch.multiple(table_loading, ROWS_PER_TICK=8, _ROWS_PER_STEP=8):
                self._inject_faults()
                self._recover()
            self.bots.note_views()
            if self.inspector:
                self.inspector.check()
            self.recorder.read_store(self.rules)
        except Exception as error:
            self._raised(error)
        finally:
            self.world.store.close()
        return self

    def note(self, line):
        self.timeline.append(f"{self.now:8.3f} (tick {self.newest_tick:3}) {line}")

    def count(self, kind, detail=""):
        self.counts[kind] += 1
        self.note(f"* {kind}: {detail}" if detail else f"* {kind}")

    def after(self, seconds, action):
        """Call `action` later, unless the whole cluster dies meanwhile."""
        deaths = self._cluster_deaths
        self.network.at(self.now + seconds, lambda: deaths == self._cluster_deaths and action())

    def any_process(self, role):
        processes = [p for address, p in self.network.processes.items() if address.role is role]
        return self.random.choice(processes) if processes else None

    def any_gateway(self):
        return self.random.choice(list(self.world.gateways))

    def can_reach(self, process):
        return process not in self.isolated or self.now >= self.isolated[process].until

    def crash(self, process, seconds):
        """Ray takes `seconds` to report the death, or to restart the coordinator."""
        address = process.address
        self.count(f"{address.role} crash", f"{address}, noticed after {seconds:.3f} s")
        if address.role is Role.REGION and process.machine.stats.loading_services:
            self.count("crash amid a table's load")
        self.world.kill(address)
        self.recorder.excuse(address, seconds)
        if address == COORDINATOR:
            self.after(seconds, self._start_coordinator)
        else:
            self.after(seconds, lambda: self.pool.report_death(process))

    def kill_cluster(self, seconds):
        self.count("cluster death", f"for {seconds:.3f} s")
        self._cluster_deaths += 1
        for process in self.network.living:
            self.world.kill(process.address)
            self.network.end(process)
        self.recorder.excuse(STORE, seconds)
        self.after(seconds, self._start_cluster)

    def _start_cluster(self):
        """As `up` does: game time goes on from the last commit, and the coordinator starts all."""
        world = self.world
        world.store.close()
        now = world.store_process.clock(self.now)
        world.store = open_store(self._location, world.settings, len(world.shards), now)
        self._start_coordinator()

    def _start_coordinator(self):
        self.note("the coordinator starts")
        desired = DesiredState(self._gateways, balance=self._balances(), writers=self._writers)
        self.pool = FaultyPool(self, desired)

    def _balances(self):
        return False

    def _adjust(self, settings):
        return settings

    def _fault_chance(self):
        return self.random.choice([0.05, 0.15, 0.3])

    def _inject_faults(self):
        random, tick = self.random, self.world.settings.tick_seconds
        fault_chance, action_chance = self._fault_chance(), random.choice([0.15, 0.3])
        self.network.conditions = self.conditions
        for _ in range(STORM_TICKS):
            moments = [(random.random(), partial(self.bots.act, action_chance))]
            moments.append((random.random(), partial(self.bots.reconnect, 0.3)))
            if random.random() < fault_chance:
                [fault] = random.choices(list(FAULTS), list(FAULTS.values()))
                moments.append((random.random(), partial(fault, self, random)))
            for part, action in moments:
                self.network.at(self.now + part * tick, action)
            self._pass_a_tick()

    def _recover(self):
        self.note("the faults stop")
        self.network.conditions = LinkConditions()
        self.triggers.clear()
        for bot in self.bots.active:
            bot.client.steer(0, 0)
        self.outside.is_healthy = True
        cleared = unsettled = self.now
        while self.now - unsettled < QUIET_SECONDS:
            self.bots.reconnect(1.0)
            self._pass_a_tick()
            if reason := self._unsettled():
                unsettled = self.now
                if self.now - cleared > RECOVERY_SECONDS:
                    self.trace.errors.append(f"the world never came to rest: {reason}")
                    return
        # Stop between two ticks, when every client has the frame of the last.
        self.network.run_until(self.trace.history[-1].time + 1.5 / self.trace.tick_rate)

    def _unsettled(self):
        """Why the world is not at rest yet, or something false if it is."""
        if COORDINATOR not in self.network.processes:
            return "there is no coordinator"
        if any(process.paused_until == math.inf for process in self.network.living):
            return "a process hangs"
        rate, newest = self.trace.tick_rate, self.recorder.newest
        commits = [newest.get(region) for region in self.world.store.regions.covers]
        if not all(commit and self.now - commit.time < 2 / rate for commit in commits):
            return "a region does not commit"
        leads = [commit.tick - commit.time * rate for commit in commits]
        if max(leads) - min(leads) > 0.3:
            return "the regions are out of step"
        if any(zombie.address in self.network.processes for zombie in self.network.zombies):
            return "a zombie runs on"
        if self.now < self.recorder.faults_end:
            return "a fault goes on"
        if any(shard.stats.loading_services for shard in self.world.shards.values()):
            return "a table is loading"
        if self.now - self.recorder.last_mail < 0.1:
            return "mail is under way"
        if self.inspector and (reason := self.inspector.unsettled()):
            return reason
        return self.pool.coordinator.work_left or self.bots.unsettled() or self.outside.unsettled()

    def _pass_a_tick(self):
        self.network.run_until(self.now + self.world.settings.tick_seconds)
        self.outside.poll()
        if self.inspector:
            self.inspector.act(may_switch=not self.outside.is_healthy)
        for process in self.network.living:
            if process.address.role is Role.REGION and (fenced := process.machine.fenced):
                self._fenced(process, fenced.reason)

    def _fenced(self, process, reason):
        """A region that the store has fenced exits, as its process does in a real world."""
        number, was_zombie = process.address.number, process in self.network.zombies
        retired = "has retired" if was_zombie else f"{number} has retired"
        if not reason.startswith("another process") and not reason.endswith(retired):
            self.trace.errors.append(reason)
        self.count("zombie fenced" if was_zombie else "fenced by an older process", reason)
        self.network.end(process)
        self.pool.report_death(process)

    def _is_routed(self, sender, to):
        """Like real links, a sender reaches only the endpoint that the coordinator has given it."""
        receiver = self.network.processes.get(to)
        if to == COORDINATOR or (receiver and sender.routes.get(to) == str(receiver.pid)):
            return True
        self._link_fault("misrouted" if receiver else "to nobody", sender.address, to)
        return False

    def _receiving(self, process, message):
        self.triggers.receiving(process, message)
        self.recorder.receiving(process, message)

    def _sending(self, process, envelope):
        self.recorder.sending(process, envelope)
        self.triggers.sending(process, envelope.message)
        if process in self.network.zombies and envelope.to.role in (Role.REGION, Role.GATEWAY):
            self.counts["message from a zombie"] += 1

    def _link_fault(self, kind, sender, to):
        self.counts[f"message {kind}"] += 1
        if Role.STORE in (sender.role, to.role) and kind not in ("repeated", "reordered"):
            self.recorder.excuse(
                to if sender.role is Role.STORE else sender,
                self.conditions.lateness * (kind == "late"),
            )

    def _raised(self, error):
        self.trace.errors.append("".join(traceback.format_exception(error, limit=-6)))
