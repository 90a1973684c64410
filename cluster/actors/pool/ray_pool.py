"""The `ProcessPool` on Ray. It starts hosts, keeps some spare, assigns members and ends hosts."""

import asyncio
import contextlib
import logging
import os
import time
from collections.abc import Collection

import ray

from cluster.actors.host import HostState, Restart, kill_host
from cluster.actors.pool import placement as placing
from cluster.actors.pool.calls import ActorCallFailed, await_call, await_task, spawn
from cluster.actors.pool.host_handle import PREFIX, HostHandle
from cluster.actors.pool.nodes import Node, Nodes
from cluster.actors.pool.placement import Placement
from cluster.actors.ray_node import missing_ray_files, run_on_node
from cluster.coordinator.messages import COULD_NOT_START, needs_no_spare
from cluster.roles.base import Appointment
from cluster.roles.process_pool import PoolListener
from cluster.run.config import RunConfig
from shard.machine import STORE, Address, Role

log = logging.getLogger(__name__)

WARMING_AT_ONCE = max(4, os.cpu_count() or 1)
"""A limit for the private Ray, where more would take the CPU from running regions."""

START_SECONDS = 180.0
"""The time for a host to start and warm up. On a new node that includes compiling the kernels."""
CALL_SECONDS = 60.0
REFILL_SECONDS = 1.5
"""The delay before a used spare is replaced, so that its warm-up does not slow the new member."""
PLACE_SECONDS = 20.0
"""A host that has not started by then may have lost its room to other work."""
INVESTIGATE_SECONDS = 10.0
"""When to check for deleted files of Ray's. Without them, Ray silently retries a start for ever."""


class RayProcessPool:
    def __init__(self, config: RunConfig, restart: Restart) -> None:
        self._config, self._restart = config, restart
        self._cpus = 0.0 if config.cluster is None else config.world.file.cluster.cpus
        self._nodes = Nodes(config.cluster, self._review)
        self._handles: list[HostHandle] = []
        self._waiting: list[Appointment] = []
        self._homes: dict[Address, str] = {}
        """The node that a gateway, or a store in a file, goes back to."""
        self._refill_at = 0.0
        self.spare_failure: str | None = None
        if config.cluster is not None and placing.machine_of(STORE, config, ()):
            self._homes[STORE] = config.cluster.node_id

    @property
    def spares(self) -> int:
        return len(self._ready())

    @property
    def shortage(self) -> str | None:
        for address, *_ in list(self._waiting):
            if self._candidates(address) == []:
                machine = placing.machine_of(address, self._config, self._living)
                return f"{address} can only run on {machine}, which has no node that can take it"
        if stuck := sum(h.unschedulable and h.state is None for h in list(self._handles)):
            return (
                f"no node has {self._cpus:g} CPU free for {stuck} more of the world's processes; "
                + next(iter(self.version_mismatches), "add a node or lower cluster.cpus")
            )
        return self.spare_failure

    @property
    def draining(self) -> dict[str, float]:
        return {node.id: node.ends_at for node in self._living if node.ends_at is not None}

    @property
    def version_mismatches(self) -> list[str]:
        return [node.mismatch for node in self._living if node.mismatch]

    def nodes(self) -> dict[str, str]:
        return {n.id: n.address for n in self._living if not n.unreachable and not n.mismatch}

    def is_living(self, node: str) -> bool:
        return node in self._nodes.living

    def avoid(self, nodes: Collection[str]) -> None:
        self._nodes.avoid(set(nodes))
        self._review()

    async def open(self, listener: PoolListener) -> None:
        self._listener = listener
        await self._nodes.open()
        names = await asyncio.to_thread(ray.util.list_named_actors)
        await asyncio.gather(*(self._adopt(name) for name in names if name.startswith(PREFIX)))

    def keep_spares(self, count: int) -> None:
        unreachable = {node.id for node in self._living if node.unreachable}  # these may come back
        idle = [h for h in self._handles if h.appointment is None and h.node not in unreachable]
        needed = self._regions_waiting()
        if self.spare_failure and self.spares >= needed + count:
            self.spare_failure = None
        missing = needed + count * (time.monotonic() >= self._refill_at) - len(idle)
        if self._config.cluster is None:
            missing = min(missing, WARMING_AT_ONCE - sum(not handle.ready for handle in idle))
        for _ in range(missing):
            if placement := self._place(None, None):
                spawn(self._warm_up(self._create(placement)))
        idle.sort(key=lambda handle: (not handle.ready, handle.unschedulable))
        for handle in idle[needed + count :]:
            self._end(handle)

    def start_member(self, address: Address, term: float) -> None:
        self._waiting.append(Appointment(address, term))
        self._match()

    def end_member(self, address: Address, term: float) -> None:
        def matches(held: Appointment | None) -> bool:
            return held is not None and held.address == address and held.term <= term

        self._waiting = [waiting for waiting in self._waiting if not matches(waiting)]
        for handle in [handle for handle in self._handles if matches(handle.appointment)]:
            self._end(handle)

    async def stop(self, role: Role, seconds: float) -> list[Address]:
        async def confirms(handle: HostHandle) -> bool:
            with contextlib.suppress(ActorCallFailed):
                await await_call(handle.actor.stop.remote(), seconds if handle.state else 0.1)
                return True
            return False

        held = {h: h.appointment.address for h in self._handles if h.appointment}
        handles = [handle for handle, address in held.items() if address.role is role]
        confirmed = await asyncio.gather(*map(confirms, handles))
        return [held[handle] for handle, did in zip(handles, confirmed, strict=True) if not did]

    async def end_all(self) -> None:
        handles, self._handles, self._waiting = self._handles, [], []
        for handle in handles:
            await asyncio.to_thread(ray.kill, handle.actor)

    @property
    def _living(self) -> list[Node]:
        return list(self._nodes.living.values())

    def _regions_waiting(self) -> int:
        return sum(waiting.address.role is Role.REGION for waiting in self._waiting)

    def _ready(self, nodes: list[Node] | None = None) -> list[HostHandle]:
        usable = {node.id for node in (self._living if nodes is None else nodes) if node.usable}
        idle = (handle for handle in list(self._handles) if handle.appointment is None)
        return [handle for handle in idle if handle.ready and handle.node in usable]

    def _candidates(self, address: Address) -> list[Node] | None:
        machine = placing.machine_of(address, self._config, self._living)
        return placing.candidates(self._living, machine, self._homes.get(address))

    def _crowding(self, node: str | None, role: Role | None) -> tuple[int, int]:
        there = [handle for handle in self._handles if handle.node == node]
        return sum(handle.role is role for handle in there), len(there)

    def _place(
        self, role: Role | None, tied_to: list[Node] | None, is_free: bool = False
    ) -> Placement | None:
        """Return None to decide later. A member tied to some nodes starts even without room."""
        if tied_to is None:
            cpus = 0.0 if is_free else self._cpus
            placement = placing.spread(self._living, cpus, lambda n: self._crowding(n, role))
            any_suspect = any(node.suspect and not node.unreachable for node in self._living)
            return None if placement.node is None and any_suspect else placement
        healthy = [node for node in tied_to if not node.suspect]
        if (node := min(healthy, key=lambda n: self._crowding(n.id, role), default=None)) is None:
            return None
        contested = any(handle.state is None and handle.node is None for handle in self._handles)
        room = placing.with_room([node], self._cpus) and not contested
        return Placement(node.id, self._cpus if room else 0.0, pinned=True)

    def _match(self) -> None:
        """Give each waiting appointment a spare. Any but a region may get a new host."""
        for appointment in list(self._waiting):
            role, tied_to = appointment.address.role, self._candidates(appointment.address)
            is_extra = needs_no_spare(appointment.address)
            ready = [] if is_extra else self._ready(tied_to)
            if ready and (role is Role.REGION or self.spares > self._regions_waiting()):
                handle = min(ready, key=lambda handle: self._crowding(handle.node, role))
                self._refill_at = time.monotonic() + REFILL_SECONDS
            elif role is not Role.REGION and (placement := self._place(role, tied_to, is_extra)):
                handle = self._create(placement)
            else:
                continue
            self._waiting.remove(appointment)
            handle.appointment = appointment
            spawn(self._assign(handle, appointment))

    def _review(self) -> None:
        """Replace or end the hosts that run nothing yet, if their nodes have changed."""
        for handle in list(self._handles):
            node = self._nodes.living.get(handle.node or "")
            if handle.state is None:
                self._review_unstarted(handle, node)
            elif handle.appointment is None and (
                node is None or node.avoided or node.draining or node.mismatch
            ):
                self._end(handle)
        self._match()

    def _review_unstarted(self, handle: HostHandle, node: Node | None) -> None:
        placement, now = handle.placement, time.monotonic()
        overdue = placement.node is None or now - handle.placed_at > PLACE_SECONDS
        room = placing.with_room(self._living, placement.cpus)
        handle.unschedulable = overdue and not room and not placement.pinned
        if placement.pinned:
            misplaced = (
                node is None
                or node.unreachable
                or node.draining
                or (overdue and node.free_cpus < placement.cpus)
            )
        else:
            misplaced = (
                (placement.node is not None and (node is None or node.excluded))
                or (overdue and placement.is_outdated(self._living))
                or (handle.unschedulable and handle.role is not None and self.spares > 0)
            )
        if misplaced:
            self._withdraw(handle)
        elif handle.unschedulable:
            handle.placement = placement._replace(node=None)
        elif placement.node is None:
            handle.placement, handle.placed_at = placement._replace(node=room[0].id), now
            room[0].free_cpus -= placement.cpus
        elif now - handle.placed_at > START_SECONDS:
            where = f" on node {node.address}" if node and self._config.cluster else ""
            cause = f"its process did not start within {START_SECONDS:g} s"
            self._lose(handle, f"{cause}; see raylet.err among Ray's logs{where}")
        elif node and now - handle.placed_at > INVESTIGATE_SECONDS and not handle.investigated:
            handle.investigated = True
            spawn(self._investigate(handle, node))

    async def _investigate(self, handle: HostHandle, node: Node) -> None:
        """Only a process that already runs on the node can look at its files."""
        missing: list[str] = []
        if node.id == self._nodes.own:
            missing = missing_ray_files()
        elif running := next((h for h in self._handles if h.state and h.node == node.id), None):
            with contextlib.suppress(ActorCallFailed):
                missing = await await_call(running.actor.missing_ray_files.remote(), CALL_SECONDS)
        if missing and handle.state is None:
            remedy = f"Ray on node {node.address}" if self._config.cluster else "the world"
            cause = f"Ray needs {missing[0]}, which has been deleted; restart {remedy}"
            self._lose(handle, COULD_NOT_START + cause)

    def _create(self, placement: Placement) -> HostHandle:
        if node := self._nodes.living.get(placement.node or ""):
            node.free_cpus -= placement.cpus
        return self._track(HostHandle.create(self._config, placement, self._restart))

    def _track(self, handle: HostHandle) -> HostHandle:
        self._handles.append(handle)
        spawn(self._watch_for_death(handle))
        return handle

    async def _adopt(self, name: str) -> None:
        """Take over a host that an earlier coordinator started."""
        try:
            actor = await asyncio.to_thread(ray.get_actor, name)
        except ValueError:
            return
        try:
            state: HostState = await await_call(actor.state.remote(), 2 * self._config.hang_timeout)
        except ActorCallFailed:
            await asyncio.to_thread(ray.kill, actor)
            return
        handle = self._track(HostHandle(actor, Placement(state.node_id), state, state.appointment))
        if state.appointment is None:
            spawn(self._warm_up(handle))
        else:
            actor.report_to.remote(self._listener.endpoint)
            self._report_started(state, state.appointment)

    async def _watch_for_death(self, handle: HostHandle) -> None:
        with contextlib.suppress(ActorCallFailed):
            await await_call(handle.actor.block.remote(), None)
        self._lose(handle, "its process died")

    async def _fetch_state(self, handle: HostHandle, seconds: float | None) -> HostState:
        """If Ray has put the host on a node that must not be used, withdraw it and raise."""
        state: HostState = await await_call(handle.actor.state.remote(), seconds)
        handle.state, handle.unschedulable = state, False
        await self._nodes.check_versions(state.node_id, state.versions)
        node = self._nodes.living.get(state.node_id)
        if (
            node is None
            or node.mismatch
            or node.draining
            or (node.avoided and not handle.placement.pinned)
        ):
            self._withdraw(handle)
            raise ActorCallFailed("its node is not to be used")
        return state

    async def _warm_up(self, handle: HostHandle) -> None:
        try:
            await self._fetch_state(handle, None)
            version = self._listener.code_version
            if problem := await await_call(handle.actor.warm_up.remote(), START_SECONDS):
                raise ActorCallFailed(problem)
        except ActorCallFailed as failure:
            self._lose(handle, str(failure))
        else:
            handle.ready, self.spare_failure = True, None
            self._match()
            await self._keep_checking(handle, version)

    async def _keep_checking(self, spare: HostHandle, version: str) -> None:
        while spare in self._handles and spare.appointment is None:
            if self._listener.code_version != version:
                spawn(self._warm_up(spare))
                return
            try:
                await await_call(spare.actor.state.remote(), 4 * self._config.hang_timeout)
            except ActorCallFailed as failure:
                self._lose(spare, str(failure))
            await asyncio.sleep(self._config.hang_timeout)

    async def _assign(self, handle: HostHandle, appointment: Appointment) -> None:
        try:
            seconds = self._config.hang_timeout if handle.ready else None
            state = await self._fetch_state(handle, seconds)
            appointment = self._listener.update(appointment)
            call = handle.actor.start_member.remote(appointment, self._listener.endpoint)
            if problem := await await_call(call, CALL_SECONDS):
                raise ActorCallFailed(problem)
        except ActorCallFailed as failure:
            self._lose(handle, str(failure))
        else:
            if handle in self._handles:
                self._report_started(state, appointment)

    def _report_started(self, state: HostState, appointment: Appointment) -> None:
        if appointment.address.role is Role.GATEWAY:
            self._homes[appointment.address] = state.node_id
        self._listener.member_started(appointment)

    def _withdraw(self, handle: HostHandle) -> None:
        """End a host that has run nothing, and queue its appointment again."""
        if handle in self._handles:
            self._end(handle)
            self._waiting += [handle.appointment] if handle.appointment else []

    def _lose(self, handle: HostHandle, cause: str) -> None:
        if handle not in self._handles:
            return
        self._end(handle)
        lost = handle.appointment
        if lost is None and not handle.ready:  # the next may fail as well, so report it
            self.spare_failure = f"a spare failed: {cause}"
            log.error("%s", self.spare_failure)
            self._refill_at = time.monotonic() + 10 * REFILL_SECONDS
            if lost := next((w for w in self._waiting if w.address.role is Role.REGION), None):
                self._waiting.remove(lost)
        if lost is not None:
            self._listener.member_lost(lost.address, lost.term, cause)

    def _end(self, handle: HostHandle) -> None:
        self._handles.remove(handle)
        spawn(asyncio.to_thread(ray.kill, handle.actor))
        if node := self._nodes.living.get(handle.node or ""):
            node.free_cpus += handle.placement.cpus
            self._nodes.mark_suspect(node.id)
        if handle.state is None:
            return
        if handle.state.node_id != self._nodes.own:
            spawn(self._kill_remotely(handle.state))
        elif code_run := kill_host(handle.state):
            self._listener.region_crashed(code_run)

    async def _kill_remotely(self, state: HostState) -> None:
        if await self._nodes.answers(state.node_id) and state.node_id not in self.draining:
            call = run_on_node(state.node_id, kill_host, state)
            with contextlib.suppress(ActorCallFailed):
                if code_run := await await_task(call, CALL_SECONDS):
                    self._listener.region_crashed(code_run)
