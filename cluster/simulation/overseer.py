"""The production coordinator in a simulation, with processes that start the moment it asks."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

from cluster.coordinator.machine import Coordinator, DesiredState
from cluster.coordinator.member_table import MemberTable, StartMember
from cluster.coordinator.messages import Directory, Heartbeat, Process, Report
from shard.machine import COORDINATOR, STORE, Address, Envelope, Machine, Message, Role
from shard.shard import Shard

if TYPE_CHECKING:
    from cluster.simulation.world import Simulation


def modelled_load(shard: Shard) -> float:
    """Virtual time has no cost, so this stands in for one."""
    stats = shard.stats
    return 0.01 + 2e-4 * stats.entities + 5e-5 * stats.ghosts + 1e-3 * stats.players


class Overseer(Machine):
    """Starting another one is a restart of the coordinator. Faults are left to the test to mend."""

    def __init__(
        self,
        world: "Simulation",
        desired: DesiredState,
        load: Callable[[Shard], float] = modelled_load,
        node_of: Callable[[Address], str] = lambda address: "node",
    ) -> None:
        super().__init__()
        self.room = 256
        self.node_of = node_of
        self._world = world
        self._load = load
        self._next_beat = -math.inf
        self._directory_version = (0.0, 0)
        now = world.network.now
        self._members = MemberTable(now, math.inf, lambda address, endpoint: None)
        self._processes: dict[Address, Process] = {}
        self.coordinator = Coordinator(self._members, desired, _url, lambda: self.room)
        for role, numbers in ((Role.REGION, world.shards), (Role.GATEWAY, world.gateways)):
            for number in numbers:
                self._members.member_started(Address(role, number), 0.0, now)
        self._members.member_started(STORE, 0.0, now)
        world.network.start(COORDINATOR, self)

    def set_goal(self, **changes: object) -> None:
        self._world.step_until(lambda: self.coordinator.current)
        self._world.network.drive(
            COORDINATOR, lambda now: self.coordinator.set_goal(now, **changes)
        )

    def receive(self, sender: Address, message: Message, now: float) -> None:
        self.coordinator.receive(sender, message, now)

    def advance(self, now: float) -> float:
        if now >= self._next_beat:
            self._next_beat = now + 0.1
            for address, slot in list(self._members.slots.items()):
                if slot.started_at < math.inf:
                    self._members.receive(address, self._heartbeat(address, slot.term), now)
        due = self.coordinator.advance(now)
        orders, self._members.orders = self._members.orders, []
        for order in orders:
            self._processes.pop(order.address, None)
            if isinstance(order, StartMember):
                self._world.start(order.address)
                self._members.member_started(*order, now)
            else:
                self._world.kill(order.address)
                if order.address.role is Role.REGION:
                    self._world.shards.pop(order.address.number, None)
                elif order.address.role is Role.GATEWAY:
                    self._world.gateways.pop(order.address.number, None)
        return min(due, self._next_beat)

    def check_invariants(self) -> None:
        self.coordinator.check_invariants()

    def take_outbox(self) -> list[Envelope]:
        sent = self.coordinator.take_outbox()
        versions = (message.version for _, message in sent if isinstance(message, Directory))
        self._directory_version = max(versions, default=self._directory_version)
        return [envelope for envelope in sent if not isinstance(envelope.message, Directory)]

    def _heartbeat(self, address: Address, term: float) -> Heartbeat:
        report = Report(ready=True)
        if address.role is Role.REGION:
            shard = self._world.shards[address.number]
            report.ready, shard.stats.load = shard.running, self._load(shard)
        elif address.role is Role.GATEWAY:
            report.stats["connections"] = self._world.gateways[address.number].stats.connections
        if address not in self._processes:
            self._processes[address] = Process(term, "", 0, "", "", self.node_of(address))
        return Heartbeat(
            self._processes[address], report, self._directory_version, world_started=True
        )


def _url(gateway: int, node: str | None) -> str:
    return f"ws://gateway:{gateway}"
