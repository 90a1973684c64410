"""A storm in which the coordinator keeps changing the number of shards, and is struck too."""

from cluster.coordinator.machine import DesiredState
from cluster.simulation.overseer import Overseer
from shard.machine import COORDINATOR, Role
from tests.storm.storm import Storm


class ReshardingStorm(Storm):
    def _inject_faults(self):
        self._overseer = self._new_overseer()
        self._injecting, self._version = True, 1
        for _ in range(2):
            self._wanted = self.random.randint(1, 6)
            self.count("scaling", f"to {self._wanted}")
            super()._inject_faults()
        self._injecting = False

    def _new_overseer(self):
        desired = DesiredState(len(self.world.gateways), balance=self.random.random() < 0.5)
        return Overseer(self.world, desired)

    def _start(self, address):
        if address.role is not Role.REGION or address.number in self.world.shards:
            super()._start(address)

    def _pass_a_tick(self):
        super()._pass_a_tick()
        if not any(address.role is Role.GATEWAY for address in self.network.processes):
            return
        coordinator = self._overseer.coordinator
        if COORDINATOR not in self.network.processes:
            self._overseer = self._new_overseer()
        elif self._injecting and self.random.random() < 0.02:
            self.count(
                "coordinator crash amid a change" if coordinator.work_left else "coordinator crash"
            )
            self._overseer = self._new_overseer()
        elif coordinator.current and coordinator.shards != self._wanted:
            self.network.drive(
                COORDINATOR, lambda now: coordinator.set_goal(now, shards=self._wanted)
            )
        if (version := self.world.store.regions.version) != self._version:
            self._version = version
            self.count("map change", f"{self.world.store.regions}")

    def _unsettled(self):
        coordinator = self._overseer.coordinator
        return super()._unsettled() or coordinator.work_left or coordinator.shards != self._wanted
