"""One run: a world and its weather from a seed, a time of faults, and then calm."""

import traceback
from collections import Counter
from functools import partial
from random import Random

from cluster.simulation import Simulation, Weather
from shard.game import Rules
from shard.machine import STORE, Role
from shard.settings import WorldSettings
from shard.views import View
from tests.storm import game
from tests.storm.ambush import Ambushes
from tests.storm.crowd import Crowd
from tests.storm.evidence import Evidence
from tests.storm.faults import FAULTS
from tests.storm.witness import Witness

RULES = Rules.from_module(game)

STORM_TICKS = 60
QUIET_SECONDS = 1.2
"""At rest for this long, every view has healed and every timer has fired."""
PATIENCE_SECONDS = 20.0


class Storm:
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
            index=random.choice(["cross_list", "grid"]),
            grace=random.choice([0.5, 2.0, 10.0]),
        )
        self.weather = Weather(
            drop=random.choice([0, 0, 0.02, 0.1]),
            repeat=random.choice([0, 0.05, 0.2]),
            late=random.choice([0, 0, 0.05, 0.2]),
            lateness=random.choice([0.05, 0.2, 0.8]),
        )
        self.hits = Counter()
        self.story = [f"seed {seed}: {shards} shards, {gateways} gateways", settings, self.weather]
        natives = [kind.__name__ for kind in game.NATIVES]
        figures = settings.tick_rate, 30, 35, game.SPEED, game.PURSE, game.PERIOD
        self.evidence = Evidence(*figures, natives)
        self.world = Simulation(
            settings,
            RULES,
            shards=shards,
            gateways=gateways,
            seed=seed,
            on_error=self._raised,
            store=store,
        )
        self.network = self.world.network
        self.witness = Witness(self.world, self.evidence)
        self.ambushes = Ambushes(self)
        self.crowd = Crowd(self, random.randint(3, 5))
        self.network.before_send = self._sending
        self.network.before_receive = self.ambushes.receiving
        self.network.on_mishap = self._mishap
        self._blackouts = 0

    @property
    def now(self):
        return self.network.now

    @property
    def newest_tick(self):
        return max((census.tick for census in self.witness.newest.values()), default=0)

    def run(self):
        try:
            self._rage()
            self._clear_up()
            self.crowd.note_views()
            self.witness.read_store(RULES)
        except Exception as error:
            self._raised(error)
        finally:
            self.world.store.close()
        return self

    def tell(self, line):
        self.story.append(f"{self.now:8.3f} (tick {self.newest_tick:3}) {line}")

    def hit(self, kind, detail=""):
        self.hits[kind] += 1
        self.tell(f"* {kind}: {detail}" if detail else f"* {kind}")

    def after(self, seconds, action):
        """Unless the whole cluster dies meanwhile."""
        blackouts = self._blackouts
        self.network.at(self.now + seconds, lambda: blackouts == self._blackouts and action())

    def any_process(self, role):
        processes = [p for address, p in self.network.processes.items() if address.role is role]
        return self.random.choice(processes) if processes else None

    def any_gateway(self):
        return self.random.choice(list(self.world.gateways))

    def crash(self, process, seconds):
        address = process.address
        self.hit(f"{address.role} crash", f"{address} for {seconds:.3f} s")
        self.world.kill(address)
        self.witness.excuse(address, seconds)
        self.after(seconds, partial(self._start, address))

    def give_up_on(self, process, how):
        if self.network.processes.get(process.address) is process:
            self.hit(f"zombie that was {how}", str(process.address))
            self.network.abandon(process.address)
            self._start(process.address)

    def black_out(self, seconds):
        self.hit("cluster death", f"for {seconds:.3f} s")
        self._blackouts += 1
        self.world.kill_all()
        self.witness.excuse(STORE, seconds)
        self.after(seconds, self.world.start_all)

    def _start(self, address):
        self.tell(f"{address} starts")
        self.world.start(address)

    def _rage(self):
        random, tick = self.random, self.world.settings.tick_seconds
        faultiness, bustle = random.choice([0.05, 0.15, 0.3]), random.choice([0.15, 0.3])
        self.network.weather = self.weather
        for _ in range(STORM_TICKS):
            moments = [(random.random(), partial(self.crowd.act, bustle))]
            moments.append((random.random(), partial(self.crowd.come_back, 0.3)))
            if random.random() < faultiness:
                [fault] = random.choices(list(FAULTS), list(FAULTS.values()))
                moments.append((random.random(), partial(fault, self, random)))
            for part, action in moments:
                self.network.at(self.now + part * tick, action)
            self._pass_a_tick()

    def _clear_up(self):
        self.tell("the weather clears")
        self.network.weather = Weather()
        self.ambushes.clear()
        cleared = restless = self.now
        while self.now - restless < QUIET_SECONDS:
            self.crowd.come_back(1.0)
            self._pass_a_tick()
            if unrest := self._unrest():
                restless = self.now
                if self.now - cleared > PATIENCE_SECONDS:
                    self.evidence.accidents.append(f"the world never came to rest: {unrest}")
                    return
        # Stop between two ticks, when every client has the frame of the last.
        self.network.run_until(self.evidence.history[-1].time + 1.5 / self.evidence.tick_rate)

    def _unrest(self):
        rate, newest = self.evidence.tick_rate, self.witness.newest
        censuses = [newest.get(region) for region in self.world.store.regions.covers()]
        if not all(census and self.now - census.time < 2 / rate for census in censuses):
            return "a region does not commit"
        leads = [census.tick - census.time * rate for census in censuses]
        if max(leads) - min(leads) > 0.3:
            return "the regions are out of step"
        if self.network.zombies:
            return "a zombie runs on"
        if self.now < max((trouble.end for trouble in self.evidence.troubles), default=0):
            return "a fault goes on"
        if self.now - self.witness.last_mail < 0.1:
            return "mail is under way"
        return self.crowd.restless()

    def _pass_a_tick(self):
        self.network.run_until(self.now + self.world.settings.tick_seconds)
        for process in [*self.network.processes.values(), *self.network.zombies]:
            if process.address.role is Role.REGION and (reason := process.machine.fenced):
                self._fenced(process, reason)

    def _fenced(self, process, reason):
        number, was_zombie = process.address.number, process in self.network.zombies
        retired = "has retired" if was_zombie else f"{number} has retired"
        if not reason.startswith("another process") and not reason.endswith(retired):
            self.evidence.accidents.append(reason)
        self.hit("zombie fenced" if was_zombie else "fenced by an older process", reason)
        self.network.end(process)
        if not was_zombie and number in self.world.store.regions.covers():
            self._start(process.address)

    def _sending(self, process, envelope):
        self.witness.sending(process, envelope)
        self.ambushes.sending(process, envelope.message)
        if process in self.network.zombies and envelope.to != STORE:
            self.hits["message from a zombie"] += 1

    def _mishap(self, kind, sender, to):
        self.hits[f"message {kind}"] += 1
        if STORE in (sender, to) and kind not in ("repeated", "reordered"):
            self.witness.excuse(
                to if sender == STORE else sender, self.weather.lateness * (kind == "late")
            )

    def _raised(self, error):
        self.evidence.accidents.append("".join(traceback.format_exception(error, limit=-6)))
