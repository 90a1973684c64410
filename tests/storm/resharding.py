"""A storm in which the coordinator keeps changing the number of shards, and crashes more often."""

from functools import partial

from shard.machine import COORDINATOR
from tests.storm.storm import Storm


class ReshardingStorm(Storm):
    def _balances(self):
        return self.random.random() < 0.5

    def _inject_faults(self):
        self._injecting, self._version = True, 1
        for _ in range(2):
            shards = len(self.world.store.regions.bounds)
            self._wanted = self.random.choice([count for count in range(1, 7) if count != shards])
            self.count("scaling", f"to {self._wanted}")
            super()._inject_faults()
        self._injecting = False

    def _pass_a_tick(self):
        super()._pass_a_tick()
        coordinator, process = self.pool.coordinator, self.network.processes.get(COORDINATOR)
        if process and self._injecting and self.random.random() < 0.02:
            self.counts["coordinator crash amid a change"] += bool(coordinator.work_left)
            self.crash(process, 0.0)
        elif coordinator.current and coordinator.shards != self._wanted:
            self.network.drive(COORDINATOR, partial(coordinator.set_goal, shards=self._wanted))
        if (version := self.world.store.regions.version) != self._version:
            self._version = version
            self.count("map change", f"{self.world.store.regions}")

    def _unsettled(self):
        return super()._unsettled() or self.pool.coordinator.shards != self._wanted
