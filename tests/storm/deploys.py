"""A resharding storm in which one deploy follows another, and faults strike at each step."""

from collections import defaultdict
from functools import partial

from cluster.coordinator.rollout import DeployState
from shard.game.code import GameCode
from shard.game.rules import Rules
from shard.machine import COORDINATOR, Role
from shard.messages.storage import Commit
from tests.storm import faults
from tests.storm.resharding import ReshardingStorm


class DeployStorm(ReshardingStorm):
    """Each version numbers its kinds differently. Versions are named by rising numbers."""

    def __init__(self, seed, store):
        self._version_of, self._kind_of = {}, {}
        self._deploy = self._state = None
        super().__init__(seed, store)

    def run(self):
        super().run()
        versions = defaultdict(set)
        for commit in self.trace.history:
            versions[commit.tick].add(self._version_of[commit.region, commit.epoch, commit.tick])
        in_order = [version for tick in sorted(versions) for version in sorted(versions[tick])]
        errors = self.trace.errors
        errors += [f"tick {t} ran the versions {v}" for t, v in versions.items() if len(v) > 1]
        if in_order != sorted(in_order):
            errors.append("a tick ran older code than an earlier tick")
        running = {p.machine.code.version for p in self._runners()}
        if running != {self.world.code.version}:
            errors.append(f"{running} run at rest, and {self.world.code.version!r} is recorded")
        return self

    def _fault_chance(self):
        return self.random.choice([0.0, 0.03, 0.1])

    def _runners(self):
        processes = self.network.processes.items()
        return [p for at, p in processes if at.role in (Role.REGION, Role.WORKER)]

    def _pass_a_tick(self):
        super()._pass_a_tick()
        if COORDINATOR in self.network.processes:
            self.network.drive(COORDINATOR, self._ask)
        for process in self._runners():
            if process.address.role is Role.REGION and process.machine.region:
                self._check_ghosts(process.machine)

    def _ask(self, now):
        """Do what the command does."""
        rollout, world = self.pool.coordinator.rollout, self.world
        if deploy := rollout.under_way:
            deploy.asked_at = now
            rollout.confirm(now)
        elif self._injecting and self.random.random() < 0.15:
            classes = [kind.cls for kind in self.rules.kinds]
            rules = Rules(self.rules.game, self.random.sample(classes, len(classes)))
            version = f"{len(world.versions):04}"
            world.versions[version] = GameCode(world.settings, rules, version)
            self._deploy = rollout.begin(version, version, now)

    def _sending(self, process, envelope):
        super()._sending(process, envelope)
        if isinstance(commit := envelope.message, Commit):
            key = process.address.number, commit.epoch, commit.tick
            self._version_of[key] = process.machine.code.version
        if (deploy := self._deploy) and deploy.state is not self._state:
            self._state = deploy.state
            self.count(f"deploy {deploy.state}", deploy.failure or deploy.version)
            if self._injecting and self.random.random() < 0.15:
                self.after(0.05 * self.random.random() ** 3, partial(self._strike, deploy.state))

    def _receiving(self, process, message):
        super()._receiving(process, message)
        if process.address.role is Role.REGION:
            shard = process.machine
            if shard.paused_after is not None or not shard.has_started:
                self.recorder.excuse(process.address, 0.0)

    def _strike(self, state):
        role = self.random.choice([Role.COORDINATOR, Role.REGION, Role.WORKER, Role.STORE])
        if process := self.any_process(role):
            self.counts[f"fault of a {role} while {state}"] += state is not DeployState.DONE
            can_linger = role in (Role.REGION, Role.WORKER) and self.random.random() < 0.4
            (faults.zombie if can_linger else faults.crash)(self, process)

    def _check_ghosts(self, shard):
        table, kinds = shard.region.table, shard.code.rules.kinds
        self._kind_of.update((e.id, e.kind.name) for e in shard.region.entities.values())
        for entity, row in table.row_of.items():
            if (name := kinds[table.kind[row]].name) != self._kind_of.get(entity, name):
                self.trace.errors.append(f"region {shard.number} takes {entity} for a {name}")

    def _unsettled(self):
        if self.pool.coordinator.rollout.under_way:
            return "a deploy goes on"
        return super()._unsettled()
