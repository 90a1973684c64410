"""The coordinator's hosts: it starts them, keeps some spare, gives them addresses and ends them."""

import asyncio
import contextlib
import logging
import os
import time
from collections.abc import Collection
from typing import Any

import ray

from cluster.actors.host import Appointment, HostState, bury
from cluster.actors.pool import placement as placing
from cluster.actors.pool.calls import ActorCallFailed, Tasks, answer, task_result
from cluster.actors.pool.host_handle import PREFIX, UNRECORDED, HostHandle
from cluster.actors.pool.nodes import Node, Nodes
from cluster.actors.pool.placement import Placement
from cluster.actors.ray_node import missing_ray_files, on_node
from cluster.coordinator.messages import COULD_NOT_START
from cluster.roles.process_pool import PoolListener, ProcessPool
from cluster.run.config import Plan
from shard.machine import STORE, Address, Role

log = logging.getLogger(__name__)

WARMING_AT_ONCE = max(4, os.cpu_count() or 1)
"""On the private Ray, where more would starve the regions that run."""

START_SECONDS = 180.0
"""For a host to start and warm up, which on a new node includes compiling the kernels."""
TAKE_SECONDS = 60.0
RESTOCK_SECONDS = 1.5
"""A spare that warmed up at once would slow down the member that has just taken the last."""
PLACE_SECONDS = 20.0
"""A host that has not started by then may have lost its room to other work."""
INVESTIGATE_SECONDS = 10.0
"""Ray tries for ever, and in silence, to start a worker that lacks one of Ray's files."""

_BURY: Any = ray.remote(num_cpus=0, max_retries=0)(bury)


class RayProcessPool(ProcessPool):
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._cpus = 0.0 if plan.site is None else plan.world.file.cluster.cpus
        self._nodes = Nodes(plan.site, self._review)
        self._handles: list[HostHandle] = []
        self._waiting: list[Appointment] = []
        self._homes: dict[Address, str] = {}
        """The node that a gateway, or a store in a file, goes back to."""
        self._tasks = Tasks()
        self._restock_at = 0.0
        self._spare_failure: str | None = None
        if plan.site is not None and placing.machine_of(STORE, plan, ()):
            self._homes[STORE] = plan.site.node_id

    @property
    def spares(self) -> int:
        return len(self._ready())

    @property
    def shortage(self) -> str | None:
        for address, *_ in list(self._waiting):
            if self._candidates(address) == []:
                machine = placing.machine_of(address, self._plan, self._living)
                return f"{address} can only run on {machine}, which has no node that can take it"
        if starved := sum(
            handle.starved and handle.state is None for handle in list(self._handles)
        ):
            return (
                f"no node has {self._cpus:g} CPU free for {starved} more of the world's processes; "
                + next(iter(self.misfits), "add a node or lower cluster.cpus")
            )
        return self._spare_failure

    @property
    def spare_failure(self) -> str | None:
        return self._spare_failure

    @property
    def draining(self) -> dict[str, float]:
        return {node.id: node.ends_at for node in self._living if node.ends_at is not None}

    @property
    def misfits(self) -> list[str]:
        return [node.misfit for node in self._living if node.misfit]

    def nodes(self) -> dict[str, str]:
        return {n.id: n.address for n in self._living if not n.silent and not n.misfit}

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
        silent = {node.id for node in self._living if node.silent}  # theirs may yet be of use
        idle = [h for h in self._handles if h.appointment is None and h.node not in silent]
        called = self._regions_waiting()
        if self._spare_failure and self.spares >= called + count:
            self._spare_failure = None
        missing = called + count * (time.monotonic() >= self._restock_at) - len(idle)
        if self._plan.site is None:
            missing = min(missing, WARMING_AT_ONCE - sum(not handle.ready for handle in idle))
        for _ in range(missing):
            if placement := self._place(None, None):
                self._tasks.spawn(self._warm_up(self._create(placement)))
        for handle in sorted(idle, key=lambda handle: (not handle.ready, handle.starved))[
            called + count :
        ]:
            self._end(handle)

    def start_member(self, address: Address, term: float) -> None:
        self._waiting.append(Appointment(address, term))
        self._match()

    def end_member(self, address: Address, term: float) -> None:
        def is_meant(held: Appointment | None) -> bool:
            return held is not None and held.address == address and held.term <= term

        self._waiting = [waiting for waiting in self._waiting if not is_meant(waiting)]
        for handle in [handle for handle in self._handles if is_meant(handle.appointment)]:
            self._end(handle)

    async def stop(self, role: Role, seconds: float) -> list[Address]:
        async def confirms(handle: HostHandle) -> bool:
            with contextlib.suppress(ActorCallFailed):
                await answer(handle.actor.stop.remote(), seconds if handle.state else 0.1)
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
        machine = placing.machine_of(address, self._plan, self._living)
        return placing.candidates(self._living, machine, self._homes.get(address))

    def _crowding(self, node: str | None, role: Role | None) -> tuple[int, int]:
        there = [handle for handle in self._handles if handle.node == node]
        return sum(handle.role is role for handle in there), len(there)

    def _place(self, role: Role | None, tied_to: list[Node] | None) -> Placement | None:
        """None if it is better decided later. A tied member starts even without room."""
        if tied_to is None:
            placement = placing.spread(self._living, self._cpus, lambda n: self._crowding(n, role))
            in_doubt = any(node.doubted and not node.silent for node in self._living)
            return None if placement.node is None and in_doubt else placement
        sound = [node for node in tied_to if not node.doubted]
        if (node := min(sound, key=lambda n: self._crowding(n.id, role), default=None)) is None:
            return None
        contested = any(handle.state is None and handle.node is None for handle in self._handles)
        room = placing.with_room([node], self._cpus) and not contested
        return Placement(node.id, self._cpus if room else 0.0, pinned=True)

    def _match(self) -> None:
        for appointment in list(self._waiting):
            role, tied_to = appointment.address.role, self._candidates(appointment.address)
            ready = self._ready(tied_to)
            if ready and (role is Role.REGION or self.spares > self._regions_waiting()):
                handle = min(ready, key=lambda handle: self._crowding(handle.node, role))
                self._restock_at = time.monotonic() + RESTOCK_SECONDS
            elif role is not Role.REGION and (placement := self._place(role, tied_to)):
                handle = self._create(placement)
            else:
                continue
            self._waiting.remove(appointment)
            handle.appointment = appointment
            self._tasks.spawn(self._seat(handle, appointment))

    def _review(self) -> None:
        """Bring the hosts that run nothing yet into line with the nodes as they are now."""
        for handle in list(self._handles):
            node = self._nodes.living.get(handle.node or "")
            if handle.state is None:
                self._review_unstarted(handle, node)
            elif handle.appointment is None and (
                node is None or node.avoided or node.draining or node.misfit
            ):
                self._end(handle)
        self._match()

    def _review_unstarted(self, handle: HostHandle, node: Node | None) -> None:
        placement, now = handle.placement, time.monotonic()
        overdue = placement.node is None or now - handle.placed_at > PLACE_SECONDS
        room = placing.with_room(self._living, placement.cpus)
        handle.starved = overdue and not room and not placement.pinned
        if placement.pinned:
            misplaced = (
                node is None
                or node.silent
                or node.draining
                or (overdue and node.free < placement.cpus)
            )
        else:
            misplaced = (
                (placement.node is not None and (node is None or node.barred))
                or (overdue and placement.is_outdated(self._living))
                or (handle.starved and handle.role is not None and self.spares > 0)
            )
        if misplaced:
            self._withdraw(handle)
        elif handle.starved:
            handle.placement = placement._replace(node=None)
        elif placement.node is None:
            handle.placement, handle.placed_at = placement._replace(node=room[0].id), now
            room[0].free -= placement.cpus
        elif now - handle.placed_at > START_SECONDS:
            where = f" on node {node.address}" if node and self._plan.site else ""
            cause = f"its process did not start within {START_SECONDS:g} s"
            self._lose(handle, f"{cause}; see raylet.err among Ray's logs{where}")
        elif node and now - handle.placed_at > INVESTIGATE_SECONDS and not handle.investigated:
            handle.investigated = True
            self._tasks.spawn(self._investigate(handle, node))

    async def _investigate(self, handle: HostHandle, node: Node) -> None:
        """Only a process that already runs on the node can look at its files."""
        missing: list[str] = []
        if node.id == self._nodes.own:
            missing = missing_ray_files()
        elif running := next((h for h in self._handles if h.state and h.node == node.id), None):
            with contextlib.suppress(ActorCallFailed):
                missing = await answer(running.actor.missing_ray_files.remote(), TAKE_SECONDS)
        if missing and handle.state is None:
            remedy = f"Ray on node {node.address}" if self._plan.site else "the world"
            cause = f"Ray needs {missing[0]}, which has been deleted; restart {remedy}"
            self._lose(handle, COULD_NOT_START + cause)

    def _create(self, placement: Placement) -> HostHandle:
        if node := self._nodes.living.get(placement.node or ""):
            node.free -= placement.cpus
        return self._enlist(HostHandle.create(self._plan, placement))

    def _enlist(self, handle: HostHandle) -> HostHandle:
        self._handles.append(handle)
        self._tasks.spawn(self._outlive(handle))
        return handle

    async def _adopt(self, name: str) -> None:
        """Take over a host of the coordinator before this one."""
        try:
            actor = await asyncio.to_thread(ray.get_actor, name)
        except ValueError:
            return
        try:
            state: HostState = await answer(actor.state.remote(), 2 * self._plan.patience)
        except ActorCallFailed:
            await asyncio.to_thread(ray.kill, actor)
            return
        handle = self._enlist(HostHandle(actor, Placement(state.node_id), state, state.appointment))
        if state.appointment is None:
            self._tasks.spawn(self._warm_up(handle))
        else:
            actor.follow.remote(self._listener.endpoint)
            self._seated(state, state.appointment)

    async def _outlive(self, handle: HostHandle) -> None:
        with contextlib.suppress(ActorCallFailed):
            await answer(handle.actor.live.remote(), None)
        self._lose(handle, "its process died")

    async def _greet(self, handle: HostHandle, seconds: float | None) -> HostState:
        """Raises once the host has been withdrawn, if Ray put it where it must not be."""
        state: HostState = await answer(handle.actor.state.remote(), seconds)
        handle.state, handle.starved = state, False
        await self._nodes.judge(state.node_id, state.versions)
        node = self._nodes.living.get(state.node_id)
        if (
            node is None
            or node.misfit
            or node.draining
            or (node.avoided and not handle.placement.pinned)
        ):
            self._withdraw(handle)
            raise ActorCallFailed("its node is not to be used")
        return state

    async def _warm_up(self, handle: HostHandle) -> None:
        try:
            await self._greet(handle, None)
            if problem := await answer(handle.actor.warm_up.remote(), START_SECONDS):
                raise ActorCallFailed(problem)
        except ActorCallFailed as failure:
            self._lose(handle, str(failure))
        else:
            handle.ready, self._spare_failure = True, None
            self._match()
            await self._keep_checking(handle)

    async def _keep_checking(self, spare: HostHandle) -> None:
        while spare in self._handles and spare.appointment is None:
            try:
                await answer(spare.actor.state.remote(), 4 * self._plan.patience)
            except ActorCallFailed as failure:
                self._lose(spare, str(failure))
            await asyncio.sleep(self._plan.patience)

    async def _seat(self, handle: HostHandle, appointment: Appointment) -> None:
        try:
            state = await self._greet(handle, self._plan.patience if handle.ready else None)
            appointment = appointment._replace(
                quarantined=self._listener.quarantined, world_exists=self._listener.world_exists
            )
            call = handle.actor.take.remote(appointment, self._listener.endpoint)
            if problem := await answer(call, TAKE_SECONDS):
                raise ActorCallFailed(problem)
        except ActorCallFailed as failure:
            self._lose(handle, str(failure))
        else:
            if handle in self._handles:
                self._seated(state, appointment)

    def _seated(self, state: HostState, appointment: Appointment) -> None:
        if appointment.address.role is Role.GATEWAY:
            self._homes[appointment.address] = state.node_id
        self._listener.member_started(*appointment[:3])

    def _withdraw(self, handle: HostHandle) -> None:
        """End a host that has run nothing, and look for another."""
        if handle in self._handles:
            self._end(handle)
            self._waiting += [handle.appointment] if handle.appointment else []

    def _lose(self, handle: HostHandle, cause: str) -> None:
        if handle not in self._handles:
            return
        self._end(handle)
        lost = handle.appointment
        if lost is None and not handle.ready:  # the next may fail as well, so somebody must hear
            self._spare_failure = f"a spare failed: {cause}"
            log.error("%s", self._spare_failure)
            self._restock_at = time.monotonic() + 10 * RESTOCK_SECONDS
            if lost := next((w for w in self._waiting if w.address.role is Role.REGION), None):
                self._waiting.remove(lost)
        if lost is not None:
            self._listener.lost(lost.address, lost.term, cause)

    def _end(self, handle: HostHandle) -> None:
        self._handles.remove(handle)
        self._tasks.spawn(asyncio.to_thread(ray.kill, handle.actor))
        if node := self._nodes.living.get(handle.node or ""):
            node.free += handle.placement.cpus
            self._nodes.doubt(node.id)
        if handle.state is None:
            return
        if handle.state.node_id != self._nodes.own:
            self._tasks.spawn(self._bury_there(handle.state))
        elif activity := bury(handle.state):
            self._listener.blame(activity)

    async def _bury_there(self, state: HostState) -> None:
        if await self._nodes.answers(state.node_id) and state.node_id not in self.draining:
            call = _BURY.options(**on_node(state.node_id), **UNRECORDED).remote(state)
            with contextlib.suppress(ActorCallFailed):
                if activity := await task_result(call, TAKE_SECONDS):
                    self._listener.blame(activity)
