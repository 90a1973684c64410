"""The coordinator's state as the numbers that its metrics show."""

from statistics import fmean

from cluster.coordinator.machine import Coordinator
from shard.histogram import Histogram
from shard.machine import Role

RECOVERY_SECONDS = (0.25, 0.5, 1.0, 1.5, 2.5, 4.0, 7.0, 10.0, 30.0, 60.0)


class CoordinatorStats:
    """A snapshot, which any thread may take."""

    def __init__(
        self, coordinator: Coordinator, recovery: Histogram, spares: int, tick: float
    ) -> None:
        slots, current = coordinator.members.slots.copy(), coordinator.current
        bounds = current.regions.bounds if current else {}
        self.up = {address: int(slot.state == "running") for address, slot in slots.items()}
        self.restarts = {address: slot.restarts for address, slot in slots.items()}
        self.nodes = {(at, slot.process.node): 1 for at, slot in slots.items() if slot.process}
        self.started = int(coordinator.members.world_started)
        self.recovery, self.spares, self.tick_period = recovery, spares, tick
        self.shards, self.wanted_shards = len(bounds), coordinator.shards
        self.map_version = current.regions.version if current else 0
        rollout = coordinator.rollout
        self.code, self.deploys = {rollout.version: 1}, rollout.outcomes
        self.deploy_pause = rollout.last_pause
        self.crowded = int(coordinator.balancer.crowded is not None)
        reports = (slot.report for at, slot in slots.items() if at.role is Role.REGION)
        loads = [report.stats.get("load", 0.0) for report in reports if report and report.ready]
        self.imbalance = max(loads) / fmean(loads) if any(loads) else 1.0
        self.x0, self.y0, self.x1, self.y1 = (
            {region: corners[edge] for region, corners in bounds.items()} for edge in range(4)
        )
