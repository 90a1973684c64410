"""The coordinator's hosts: it starts them, keeps some spare, gives them addresses and ends them."""

import asyncio
import contextlib
import logging
import os
import time
from collections.abc import Collection
from typing import Any

import ray

from cluster.actors import placement as placing
from cluster.actors.calls import ActorCallFailed, Tasks, answer, task_result
from cluster.actors.hand import PREFIX, UNRECORDED, Hand
from cluster.actors.host import Appointment, HostState, bury
from cluster.actors.nodes import Node, Nodes
from cluster.actors.placement import Placement
from cluster.actors.process import missing_ray_files, on_node
from cluster.coordinator.messages import COULD_NOT_START
from cluster.services.plan import Plan
from cluster.services.staff import Employer, Staff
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


class Pool(Staff):
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._cpus = 0.0 if plan.site is None else plan.world.file.cluster.cpus
        self._nodes = Nodes(plan.site, self._review)
        self._hands: list[Hand] = []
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
        if starved := sum(hand.starved and hand.state is None for hand in list(self._hands)):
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

    async def open(self, employer: Employer) -> None:
        self._employer = employer
        await self._nodes.open()
        names = await asyncio.to_thread(ray.util.list_named_actors)
        await asyncio.gather(*(self._adopt(name) for name in names if name.startswith(PREFIX)))

    def keep_spares(self, count: int) -> None:
        silent = {node.id for node in self._living if node.silent}  # theirs may yet be of use
        idle = [h for h in self._hands if h.appointment is None and h.node not in silent]
        called = self._regions_waiting()
        if self._spare_failure and self.spares >= called + count:
            self._spare_failure = None
        missing = called + count * (time.monotonic() >= self._restock_at) - len(idle)
        if self._plan.site is None:
            missing = min(missing, WARMING_AT_ONCE - sum(not hand.ready for hand in idle))
        for _ in range(missing):
            if placement := self._place(None, None):
                self._tasks.spawn(self._warm_up(self._create(placement)))
        for hand in sorted(idle, key=lambda hand: (not hand.ready, hand.starved))[called + count :]:
            self._end(hand)

    def hire(self, address: Address, term: float) -> None:
        self._waiting.append(Appointment(address, term))
        self._match()

    def fire(self, address: Address, term: float) -> None:
        def is_meant(held: Appointment | None) -> bool:
            return held is not None and held.address == address and held.term <= term

        self._waiting = [waiting for waiting in self._waiting if not is_meant(waiting)]
        for hand in [hand for hand in self._hands if is_meant(hand.appointment)]:
            self._end(hand)

    async def stop(self, role: Role, seconds: float) -> list[Address]:
        async def confirms(hand: Hand) -> bool:
            with contextlib.suppress(ActorCallFailed):
                await answer(hand.actor.stop.remote(), seconds if hand.state else 0.1)
                return True
            return False

        held = {h: h.appointment.address for h in self._hands if h.appointment}
        hands = [hand for hand, address in held.items() if address.role is role]
        confirmed = await asyncio.gather(*map(confirms, hands))
        return [held[hand] for hand, did in zip(hands, confirmed, strict=True) if not did]

    async def disband(self) -> None:
        hands, self._hands, self._waiting = self._hands, [], []
        for hand in hands:
            await asyncio.to_thread(ray.kill, hand.actor)

    @property
    def _living(self) -> list[Node]:
        return list(self._nodes.living.values())

    def _regions_waiting(self) -> int:
        return sum(waiting.address.role is Role.REGION for waiting in self._waiting)

    def _ready(self, nodes: list[Node] | None = None) -> list[Hand]:
        usable = {node.id for node in (self._living if nodes is None else nodes) if node.usable}
        idle = (hand for hand in list(self._hands) if hand.appointment is None)
        return [hand for hand in idle if hand.ready and hand.node in usable]

    def _candidates(self, address: Address) -> list[Node] | None:
        machine = placing.machine_of(address, self._plan, self._living)
        return placing.candidates(self._living, machine, self._homes.get(address))

    def _crowding(self, node: str | None, role: Role | None) -> tuple[int, int]:
        there = [hand for hand in self._hands if hand.node == node]
        return sum(hand.role is role for hand in there), len(there)

    def _place(self, role: Role | None, tied_to: list[Node] | None) -> Placement | None:
        """None if it is better decided later. A tied member starts even without room."""
        if tied_to is None:
            placement = placing.spread(self._living, self._cpus, lambda n: self._crowding(n, role))
            in_doubt = any(node.doubted and not node.silent for node in self._living)
            return None if placement.node is None and in_doubt else placement
        sound = [node for node in tied_to if not node.doubted]
        if (node := min(sound, key=lambda n: self._crowding(n.id, role), default=None)) is None:
            return None
        contested = any(hand.state is None and hand.node is None for hand in self._hands)
        room = placing.with_room([node], self._cpus) and not contested
        return Placement(node.id, self._cpus if room else 0.0, pinned=True)

    def _match(self) -> None:
        for appointment in list(self._waiting):
            role, tied_to = appointment.address.role, self._candidates(appointment.address)
            ready = self._ready(tied_to)
            if ready and (role is Role.REGION or self.spares > self._regions_waiting()):
                hand = min(ready, key=lambda hand: self._crowding(hand.node, role))
                self._restock_at = time.monotonic() + RESTOCK_SECONDS
            elif role is not Role.REGION and (placement := self._place(role, tied_to)):
                hand = self._create(placement)
            else:
                continue
            self._waiting.remove(appointment)
            hand.appointment = appointment
            self._tasks.spawn(self._seat(hand, appointment))

    def _review(self) -> None:
        """Bring the hosts that run nothing yet into line with the nodes as they are now."""
        for hand in list(self._hands):
            node = self._nodes.living.get(hand.node or "")
            if hand.state is None:
                self._review_unstarted(hand, node)
            elif hand.appointment is None and (
                node is None or node.avoided or node.draining or node.misfit
            ):
                self._end(hand)
        self._match()

    def _review_unstarted(self, hand: Hand, node: Node | None) -> None:
        placement, now = hand.placement, time.monotonic()
        overdue = placement.node is None or now - hand.placed_at > PLACE_SECONDS
        room = placing.with_room(self._living, placement.cpus)
        hand.starved = overdue and not room and not placement.pinned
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
                or (hand.starved and hand.role is not None and self.spares > 0)
            )
        if misplaced:
            self._withdraw(hand)
        elif hand.starved:
            hand.placement = placement._replace(node=None)
        elif placement.node is None:
            hand.placement, hand.placed_at = placement._replace(node=room[0].id), now
            room[0].free -= placement.cpus
        elif now - hand.placed_at > START_SECONDS:
            where = f" on node {node.address}" if node and self._plan.site else ""
            cause = f"its process did not start within {START_SECONDS:g} s"
            self._lose(hand, f"{cause}; see raylet.err among Ray's logs{where}")
        elif node and now - hand.placed_at > INVESTIGATE_SECONDS and not hand.investigated:
            hand.investigated = True
            self._tasks.spawn(self._investigate(hand, node))

    async def _investigate(self, hand: Hand, node: Node) -> None:
        """Only a process that already runs on the node can look at its files."""
        missing: list[str] = []
        if node.id == self._nodes.own:
            missing = missing_ray_files()
        elif running := next((h for h in self._hands if h.state and h.node == node.id), None):
            with contextlib.suppress(ActorCallFailed):
                missing = await answer(running.actor.missing_ray_files.remote(), TAKE_SECONDS)
        if missing and hand.state is None:
            remedy = f"Ray on node {node.address}" if self._plan.site else "the world"
            cause = f"Ray needs {missing[0]}, which has been deleted; restart {remedy}"
            self._lose(hand, COULD_NOT_START + cause)

    def _create(self, placement: Placement) -> Hand:
        if node := self._nodes.living.get(placement.node or ""):
            node.free -= placement.cpus
        return self._enlist(Hand.create(self._plan, placement))

    def _enlist(self, hand: Hand) -> Hand:
        self._hands.append(hand)
        self._tasks.spawn(self._outlive(hand))
        return hand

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
        hand = self._enlist(Hand(actor, Placement(state.node_id), state, state.appointment))
        if state.appointment is None:
            self._tasks.spawn(self._warm_up(hand))
        else:
            actor.follow.remote(self._employer.endpoint)
            self._seated(state, state.appointment)

    async def _outlive(self, hand: Hand) -> None:
        with contextlib.suppress(ActorCallFailed):
            await answer(hand.actor.live.remote(), None)
        self._lose(hand, "its process died")

    async def _greet(self, hand: Hand, seconds: float | None) -> HostState:
        """Raises once the host has been withdrawn, if Ray put it where it must not be."""
        state: HostState = await answer(hand.actor.state.remote(), seconds)
        hand.state, hand.starved = state, False
        await self._nodes.judge(state.node_id, state.versions)
        node = self._nodes.living.get(state.node_id)
        if (
            node is None
            or node.misfit
            or node.draining
            or (node.avoided and not hand.placement.pinned)
        ):
            self._withdraw(hand)
            raise ActorCallFailed("its node is not to be used")
        return state

    async def _warm_up(self, hand: Hand) -> None:
        try:
            await self._greet(hand, None)
            if problem := await answer(hand.actor.warm_up.remote(), START_SECONDS):
                raise ActorCallFailed(problem)
        except ActorCallFailed as failure:
            self._lose(hand, str(failure))
        else:
            hand.ready, self._spare_failure = True, None
            self._match()
            await self._keep_checking(hand)

    async def _keep_checking(self, spare: Hand) -> None:
        while spare in self._hands and spare.appointment is None:
            try:
                await answer(spare.actor.state.remote(), 4 * self._plan.patience)
            except ActorCallFailed as failure:
                self._lose(spare, str(failure))
            await asyncio.sleep(self._plan.patience)

    async def _seat(self, hand: Hand, appointment: Appointment) -> None:
        try:
            state = await self._greet(hand, self._plan.patience if hand.ready else None)
            appointment = appointment._replace(
                shunned=self._employer.shunned, world_exists=self._employer.world_exists
            )
            call = hand.actor.take.remote(appointment, self._employer.endpoint)
            if problem := await answer(call, TAKE_SECONDS):
                raise ActorCallFailed(problem)
        except ActorCallFailed as failure:
            self._lose(hand, str(failure))
        else:
            if hand in self._hands:
                self._seated(state, appointment)

    def _seated(self, state: HostState, appointment: Appointment) -> None:
        if appointment.address.role is Role.GATEWAY:
            self._homes[appointment.address] = state.node_id
        self._employer.seated(*appointment[:3])

    def _withdraw(self, hand: Hand) -> None:
        """End a host that has run nothing, and look for another."""
        if hand in self._hands:
            self._end(hand)
            self._waiting += [hand.appointment] if hand.appointment else []

    def _lose(self, hand: Hand, cause: str) -> None:
        if hand not in self._hands:
            return
        self._end(hand)
        lost = hand.appointment
        if lost is None and not hand.ready:  # the next may fail as well, so somebody must hear
            self._spare_failure = f"a spare failed: {cause}"
            log.error("%s", self._spare_failure)
            self._restock_at = time.monotonic() + 10 * RESTOCK_SECONDS
            if lost := next((w for w in self._waiting if w.address.role is Role.REGION), None):
                self._waiting.remove(lost)
        if lost is not None:
            self._employer.lost(lost.address, lost.term, cause)

    def _end(self, hand: Hand) -> None:
        self._hands.remove(hand)
        self._tasks.spawn(asyncio.to_thread(ray.kill, hand.actor))
        if node := self._nodes.living.get(hand.node or ""):
            node.free += hand.placement.cpus
            self._nodes.doubt(node.id)
        if hand.state is None:
            return
        if hand.state.node_id != self._nodes.own:
            self._tasks.spawn(self._bury_there(hand.state))
        elif footprint := bury(hand.state):
            self._employer.blame(footprint)

    async def _bury_there(self, state: HostState) -> None:
        if await self._nodes.answers(state.node_id) and state.node_id not in self.draining:
            call = _BURY.options(**on_node(state.node_id), **UNRECORDED).remote(state)
            with contextlib.suppress(ActorCallFailed):
                if footprint := await task_result(call, TAKE_SECONDS):
                    self._employer.blame(footprint)
