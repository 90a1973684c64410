"""Runs the production coordinator in a simulation, and starts and ends processes for it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from cluster.coordinator.code_follower import CodeFollower
from cluster.coordinator.machine import Coordinator, DesiredState
from cluster.coordinator.member_table import MemberTable, StartMember
from cluster.coordinator.membership import Membership
from cluster.coordinator.messages import HAS_TASKS, Process, Report
from cluster.coordinator.rollout import Rollout
from cluster.simulation.network import SimulatedProcess
from cluster.simulation.world import Simulation
from cluster.tasks.worker import Worker
from gateway.sessions import Sessions
from shard.machine import COORDINATOR, Address, Machine, Role
from shard.shard import Shard


def modelled_load(shard: Shard) -> float:
    """Work takes no virtual time, so a region's load is estimated from its population."""
    stats = shard.stats
    return 0.01 + 2e-4 * stats.entities + 5e-5 * stats.ghosts + 1e-3 * stats.players


class SimulatedPool:
    """Processes start and end at once. Making another pool restarts the coordinator."""

    def __init__(
        self,
        world: Simulation,
        desired: DesiredState,
        load: Callable[[Shard], float] = modelled_load,
        node_of: Callable[[Address], str] = lambda address: "node",
        hang_timeout: float = 2.0,
    ) -> None:
        self.spares = 256
        self.node_of = node_of
        self._world, self._network = world, world.network
        self._load = load
        self._terms: dict[Address, float] = {}
        routes: dict[Address, str | None] = {}
        self.members = MemberTable(self._network.now, hang_timeout, routes.__setitem__)
        desired = replace(desired, workers=world.workers)
        rollout = Rollout(self.members, world.code.version, world.set_version, self._network.now)
        self.coordinator = Coordinator(
            self.members, desired, _gateway_url, lambda: self.spares, rollout
        )
        self._network.kill(COORDINATOR)
        for process in self._network.living:
            self.adopt(process)
        self._network.on_start = partial(self._on_start, routes)
        self._network.start(COORDINATOR, self.coordinator)

    def close(self) -> None:
        """End the coordinator and the heartbeats. The world runs on without them."""
        self._network.kill(COORDINATOR)
        self._network.on_start = lambda process: None
        for process in self._network.living:
            process.wrapper = None

    def set_goal(self, **changes: object) -> None:
        self._world.step_until(lambda: self.coordinator.current)
        self._network.drive(COORDINATOR, lambda now: self.coordinator.set_goal(now, **changes))

    def adopt(self, process: SimulatedProcess) -> None:
        """Tell the coordinator of a process that was running before it."""
        if not isinstance(membership := process.wrapper, Membership):
            membership = self._join(process)
            membership.world_started = True
        membership.introduce()
        self._network.wake(process.address)
        self._terms[process.address] = process.term
        self.members.member_started(process.address, process.term, self._network.now)

    def start_member(self, address: Address, term: float) -> None:
        assert address not in self._network.processes, f"{address} would have two processes"
        self._terms[address] = term
        self._world.start(address)
        self.members.member_started(address, term, self._network.now)

    def end_member(self, address: Address, term: float) -> None:
        for process in self._network.living:
            if process.address == address and process.term <= term:
                self.end(process)
        if address not in self.members.slots:  # it has retired, which the store never does
            machines = self._world.shards if address.role is Role.REGION else self._world.gateways
            machines.pop(address.number, None)

    def end(self, process: SimulatedProcess) -> None:
        self._world.kill(process.address)

    def _on_start(self, routes: dict[Address, str | None], process: SimulatedProcess) -> None:
        if process.address == COORDINATOR:
            process.routes, process.after_turn = routes, self._carry_out_orders
        else:
            process.term = self._terms[process.address]
            self._join(process)

    def _join(self, process: SimulatedProcess) -> Membership:
        node = self.node_of(process.address)
        identity = Process(process.term, node, process.pid, str(process.pid), "", node)
        report = partial(self._report, process.machine)
        route, machine, follower = process.routes.__setitem__, process.machine, None
        if isinstance(machine, Shard | Worker):
            load = self._world.versions.__getitem__
            follower = CodeFollower(machine, load, load)
        process.wrapper = Membership(process.address, machine, identity, report, route, follower)
        return process.wrapper

    def _report(self, machine: Machine) -> Report:
        if isinstance(machine, Sessions):
            return Report(True, {"connections": machine.stats.connections})
        if isinstance(machine, Shard):
            machine.stats.load = self._load(machine)
            stats: dict[str, float] = {"epoch": machine.epoch, "players": machine.stats.players}
            stats[HAS_TASKS] = int(bool(machine.code.rules.tasks))
            return Report(machine.running, stats, trouble=machine.stats.overload)
        return Report(ready=True)

    def _carry_out_orders(self) -> None:
        orders, self.members.orders = self.members.orders, []
        for order in orders:
            (self.start_member if isinstance(order, StartMember) else self.end_member)(*order)


def _gateway_url(gateway: int, node: str | None) -> str:
    return f"ws://gateway:{gateway}"
