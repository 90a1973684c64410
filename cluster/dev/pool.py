"""A `ProcessPool` whose members all run on this process's event loop."""

import asyncio
import logging
from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from prometheus_client import CollectorRegistry

from cluster.coordinator.messages import COULD_NOT_START
from cluster.errors import UserError
from cluster.logs.writing import name_task
from cluster.roles.base import Appointment, MemberProcess, MustRestart, ProcessContext
from cluster.roles.crash_marker_file import take_code_run
from cluster.roles.gateway import GatewayProcess
from cluster.roles.process_pool import PoolListener
from cluster.roles.region import RegionProcess
from cluster.roles.store import StoreProcess
from cluster.roles.worker import WorkerProcess
from shard.machine import Address, Role

log = logging.getLogger(__name__)

_ROLES: dict[Role, Callable[[ProcessContext], MemberProcess]] = {
    Role.REGION: RegionProcess,
    Role.GATEWAY: GatewayProcess,
    Role.STORE: StoreProcess,
    Role.WORKER: WorkerProcess,
}


@dataclass
class _Member:
    appointment: Appointment
    process: MemberProcess | None = None
    """Once it has opened."""
    ended: asyncio.Event = field(default_factory=asyncio.Event)


class LocalPool:
    """No role is `prepare`d, so only those kernels are compiled that the game comes to use."""

    shortage = spare_failure = None

    def __init__(self, context: ProcessContext) -> None:
        """`context` is the coordinator's."""
        self.spares = 0
        """As many as are asked for, since a member needs no process of its own."""
        self.draining: dict[str, float] = {}
        self.version_mismatches: list[str] = []
        self._context = context
        self._members: dict[asyncio.Task[None], _Member] = {}
        self._mistake: str | None = None

    async def open(self, listener: PoolListener) -> None:
        self._listener = listener

    def keep_spares(self, count: int) -> None:
        self.spares = count

    def nodes(self) -> dict[str, str]:
        return {self._context.node_id: self._context.node}

    def is_living(self, node: str) -> bool:
        return node == self._context.node_id

    def avoid(self, nodes: Collection[str]) -> None:
        """There is only one node, and the last cannot be drained."""

    def start_member(self, address: Address, term: float) -> None:
        earlier = [task for task, m in self._members.items() if m.appointment.address == address]
        member = _Member(Appointment(address, term))
        task = asyncio.create_task(self._run(member, earlier))
        self._members[task] = member
        task.add_done_callback(self._members.pop)

    def end_member(self, address: Address, term: float) -> None:
        for member in self._members.values():
            if member.appointment.address == address and member.appointment.term <= term:
                member.ended.set()

    async def stop(self, role: Role, seconds: float) -> list[Address]:
        closing = {
            asyncio.create_task(member.process.close()): member.appointment.address
            for member in self._members.values()
            if member.process and member.appointment.address.role is role
        }
        if closing:
            await asyncio.wait(closing, timeout=seconds)
        return [address for task, address in closing.items() if task.cancel() or task.exception()]

    async def end_all(self) -> None:
        for member in self._members.values():
            member.ended.set()
        await asyncio.gather(*self._members)

    def show_mistake(self, mistake: str | None) -> None:
        """Tell the clients of every gateway, now and later. None says that it is mended."""
        self._mistake = mistake
        for member in self._members.values():
            if isinstance(member.process, GatewayProcess):
                member.process.announce_development(mistake)

    async def _run(self, member: _Member, earlier: list[asyncio.Task[None]]) -> None:
        await asyncio.gather(*earlier)  # they may still have a port, or the store
        appointment = member.appointment = self._listener.update(member.appointment)
        address, term = appointment.address, appointment.term
        name_task(str(address))
        marker = self._context.config.world.state_file("code") / f"{address}.crash_marker"
        context = self._context._replace(
            appointment=appointment, crash_marker=marker, registry=CollectorRegistry()
        )
        process = None
        try:
            process = _ROLES[address.role](context)
            await process.open()
            member.process = process
            if isinstance(process, GatewayProcess):
                process.announce_development(self._mistake)
            process.report_to(self._listener.endpoint, restart_coordinator=lambda: None)
            self._listener.member_started(appointment)
            await _run_until(process, member.ended)
        except Exception as error:
            is_expected = isinstance(error, MustRestart | UserError)
            if not is_expected:
                log.exception("%s has failed", address)
            if code_run := take_code_run(marker):
                self._listener.region_crashed(code_run)
            cause = str(error) if is_expected else f"{error!r:.200}"
            self._listener.member_lost(
                address, term, cause if member.process else COULD_NOT_START + cause
            )
        finally:
            member.process = None
            if process:
                await process.release()


async def _run_until(process: MemberProcess, ended: asyncio.Event) -> None:
    """Raise if it fails before that."""
    running, ending = asyncio.create_task(process.run()), asyncio.create_task(ended.wait())
    await asyncio.wait([running, ending], return_when=asyncio.FIRST_COMPLETED)
    ending.cancel()
    if running.done():
        running.result()
