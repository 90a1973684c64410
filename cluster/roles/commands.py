"""Executes operators' requests to a running world: scale, drain, inspect, kick and profile."""

import asyncio
import contextlib
import logging
import os
from collections.abc import Callable
from typing import Annotated, Any

import msgspec
import psutil

from cluster.config.fields import LAST_PORT
from cluster.config.schema import MAX_GATEWAYS, MAX_SHARDS
from cluster.coordinator.machine import Coordinator
from cluster.errors import UserError
from cluster.roles.base import until
from cluster.roles.process_pool import ProcessPool
from cluster.run.config import RunConfig
from shard.machine import STORE, Address, Message, Role
from shard.messages.operation import AskProfile, Examine, Examined

log = logging.getLogger(__name__)

STORE_SECONDS = 10.0
PROCESS_BYTES = 150_000_000
EXAMINE_TRIES, EXAMINE_SECONDS = 4, 0.5


class _Request(msgspec.Struct, tag_field="command", tag=lambda name: name[1:].lower()):
    pass


class _Scale(_Request):
    shards: int | None = None
    gateways: int | None = None


class _Drain(_Request):
    node: str
    undo: bool = False


class _Inspect(_Request):
    entity: int


class _Kick(_Request):
    entity: int
    reason: str


class _Profile(_Request):
    seconds: Annotated[float, msgspec.Meta(ge=0, le=3600)]


class OperatorCommands:
    def __init__(
        self,
        config: RunConfig,
        coordinator: Coordinator,
        pool: ProcessPool,
        clock: Callable[[], float],
        wake: Callable[[], None],
    ) -> None:
        self._world, self._on_one_machine = config.world, config.cluster is None
        self._coordinator = coordinator
        self._pool = pool
        self._clock = clock
        self._wake = wake
        self._examinations: dict[bytes, asyncio.Future[dict[str, Any]]] = {}
        coordinator.on_examined = self._on_examined

    async def execute(self, request: dict[str, Any]) -> dict[str, Any]:
        """If this raises `UserError`, the world is unchanged."""
        try:
            asked = msgspec.convert(request, _Scale | _Drain | _Inspect | _Kick | _Profile)
        except msgspec.ValidationError as error:
            raise UserError(f"the world cannot take this request: {error}") from None
        members = self._coordinator.members
        if members.closing or not (members.world_started and self._coordinator.current):
            raise UserError("the world is starting or stopping; try again in a few seconds")
        if not isinstance(asked, _Inspect | _Profile):
            log.info("an operator asks for %s", msgspec.json.encode(asked).decode())
        match asked:
            case _Scale():
                return await self._scale(asked)
            case _Drain():
                return await self._drain(asked)
            case _Profile():
                return await self._profile(asked.seconds)
            case _Kick():
                if "session" not in await self._examine(asked.entity):
                    raise UserError(f"entity {asked.entity} is not a player")
                return await self._examine(asked.entity, asked.reason)
        return await self._examine(asked.entity)

    async def _scale(self, asked: _Scale) -> dict[str, Any]:
        file, changes = self._world.file, {}
        before = {"shards": self._coordinator.shards, "gateways": self._coordinator.gateways}
        if asked.shards is not None:
            least, most = (file.cluster.autoscale or (1, MAX_SHARDS, 0))[:2]
            if not least <= asked.shards <= most:
                why = ", by cluster.min_shards and max_shards" * bool(file.cluster.autoscale)
                raise UserError(f"this world runs on {least} to {most} shards{why}")
            needed = (asked.shards - before["shards"]) * PROCESS_BYTES
            if self._on_one_machine and needed > psutil.virtual_memory().available:
                raise UserError(
                    f"{asked.shards} shards need {needed / 1e9:.0f} GB more than is free"
                )
            changes["shards"] = asked.shards
        if asked.gateways is not None:
            if not 1 <= asked.gateways <= MAX_GATEWAYS:
                raise UserError(f"a world has 1 to {MAX_GATEWAYS} gateways")
            ports = range(file.gateway.port, file.gateway.port + asked.gateways)
            if file.metrics.port in ports or ports[-1] > LAST_PORT:
                raise UserError(
                    f"{asked.gateways} gateways need ports {ports[0]} to {ports[-1]}, which "
                    "are not all free; change gateway.port or metrics.port"
                )
            changes["gateways"] = asked.gateways
        await self._set_goal(**changes)
        return before

    async def _drain(self, asked: _Drain) -> dict[str, Any]:
        nodes, draining, name = self._pool.nodes(), self._pool.draining, asked.node
        # A node that has left can only come back under a new id, so forget the old one.
        drained = set(filter(self._pool.is_living, self._coordinator.goal.drained))
        named = {
            id_ for id_, at in nodes.items() if at == name or (name[3:] and id_.startswith(name))
        }
        if len(named) != 1:
            known = ", ".join(f"{at} ({id_[:8]})" for id_, at in sorted(nodes.items()))
            problem = "several nodes match" if named else "there is no node"
            raise UserError(f"{problem} {name!r}; give the address or the id of one of {known}")
        if asked.undo and named & draining.keys() and not named & drained:
            raise UserError(f"Ray is draining {name} and will end it, which cannot be undone")
        drained = drained - named if asked.undo else drained | named
        if not asked.undo and not nodes.keys() - drained - draining.keys():
            raise UserError(f"{name} is the last node that the world can run on; add another first")
        host = self._world.file.gateway
        slots = self._coordinator.members.slots.items()
        gateways = {s.process.node_id for at, s in slots if at.role is Role.GATEWAY and s.process}
        if named & gateways & drained and not host.wildcard:
            raise UserError(
                f"a gateway cannot leave {name}, since gateway.host is {host.host}; "
                'set it to "0.0.0.0" and restart the world'
            )
        await self._set_goal(drained=tuple(sorted(drained)))
        return {"node_id": named.pop()}

    async def _set_goal(self, **changes: object) -> None:
        coordinator = self._coordinator
        store = coordinator.members.slots[STORE]
        if store.state != "running" or (store.report and store.report.trouble):
            raise UserError("the store is not answering, so nothing was changed; see the status")
        before = coordinator.goal
        coordinator.set_goal(self._clock(), **changes)
        self._wake()
        try:
            await asyncio.wait_for(until(lambda: coordinator.goal_is_stored, 0.02), STORE_SECONDS)
        except TimeoutError:
            coordinator.goal = before
            raise UserError(f"the store did not answer within {STORE_SECONDS:g} s") from None

    async def _profile(self, seconds: float) -> dict[str, Any]:
        """By region: its totals, or None if it does not answer."""
        regions = self._regions()
        asking = (self._ask([region], lambda n: AskProfile(n, seconds)) for region in regions)
        answers = await asyncio.gather(*asking)
        return {str(at.number): totals for at, totals in zip(regions, answers, strict=True)}

    def _regions(self) -> list[Address]:
        return sorted(at for at in self._coordinator.members.slots if at.role is Role.REGION)

    async def _ask(
        self, regions: list[Address], question: Callable[[bytes], Message]
    ) -> dict[str, Any] | None:
        """The first answer of any of them. `question` is given a nonce."""
        nonce = os.urandom(8)
        answer = self._examinations[nonce] = asyncio.Future[dict[str, Any]]()
        try:
            for _ in range(EXAMINE_TRIES):
                for address in regions:
                    self._coordinator.send(address, question(nonce))
                self._wake()
                with contextlib.suppress(TimeoutError):
                    return await asyncio.wait_for(asyncio.shield(answer), EXAMINE_SECONDS)
        finally:
            self._examinations.pop(nonce, None)
        return None

    async def _examine(self, entity: int, kick: str | None = None) -> dict[str, Any]:
        """Ask every region, several times, since the entity may be in the middle of a handoff."""
        if facts := await self._ask(self._regions(), lambda nonce: Examine(nonce, entity, kick)):
            return facts
        raise UserError(
            f"no running region has entity {entity}; "
            "it is unknown, destroyed, logged out or set aside"
        )

    def _on_examined(self, answer: Examined) -> None:
        if answer.facts and (waiting := self._examinations.pop(answer.nonce, None)):
            waiting.set_result(answer.facts)
