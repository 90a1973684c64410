"""Executes operators' requests to a running world: scale, drain, inspect, kick, call and so on."""

import asyncio
import json
import logging
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

import msgspec
import psutil

from cluster.api.calls import parse_target
from cluster.api.errors import ApiError
from cluster.api.operations import Operations
from cluster.api.questions import Questions
from cluster.config.fields import LAST_PORT
from cluster.config.schema import MAX_GATEWAYS, MAX_SHARDS
from cluster.coordinator.machine import Coordinator
from cluster.errors import NotAnswering, UserError
from cluster.game_code.bundle import VERSION_PATTERN
from cluster.roles.base import ProcessContext, until
from cluster.roles.deploy_commands import DeployCommands, Step
from cluster.roles.process_pool import ProcessPool
from shard.machine import STORE, Role
from shard.messages.operation import AskProfile

log = logging.getLogger(__name__)

STORE_SECONDS = 10.0
PROCESS_BYTES = 150_000_000


class _Request(msgspec.Struct, tag_field="command", tag=lambda name: name[1:].lower()):
    pass


class _Scale(_Request):
    shards: int | None = None
    gateways: int | None = None


class _Drain(_Request):
    node: str
    undo: bool = False


class _Inspect(_Request):
    entity: int | str
    """An id, or a target as a call gives it."""


class _Kick(_Request):
    entity: int | str
    reason: str


class _Handlers(_Request):
    pass


class _Call(_Request):
    target: str
    handler: str
    key: str
    arguments: str
    """As JSON. It comes after the key, because the log cuts a long request short."""
    wait: float
    guest: bool | None = None


class _Profile(_Request):
    seconds: Annotated[float, msgspec.Meta(ge=0, le=3600)]


class _Code(_Request):
    pass


class _Deploy(_Request):
    key: str
    version: Annotated[str, msgspec.Meta(pattern=VERSION_PATTERN)]
    step: Step
    reason: str = ""


_REQUESTS = _Code | _Deploy | _Scale | _Drain | _Inspect | _Kick | _Handlers | _Call | _Profile


class OperatorCommands:
    def __init__(
        self,
        context: ProcessContext,
        coordinator: Coordinator,
        pool: ProcessPool,
        clock: Callable[[], float],
        wake: Callable[[], None],
    ) -> None:
        config = self._config = context.config
        self._deploys = DeployCommands(coordinator.rollout, context.code.bundles, clock, wake)
        self._world, self._on_one_machine = config.world, config.cluster is None
        self._coordinator = coordinator
        self._pool = pool
        self._clock = clock
        self._wake = wake
        self._questions = Questions(coordinator, wake)
        receipt_seconds = self._world.file.api.receipt_days * 86_400
        tick_seconds = 1 / self._world.file.world.tick_rate
        has_tokens = bool(self._world.file.auth.key_sources)
        self.operations = Operations(self._questions, tick_seconds, receipt_seconds, has_tokens)

    async def execute(self, request: dict[str, Any]) -> dict[str, Any]:
        """If this raises `UserError`, the world is unchanged."""
        try:
            asked = msgspec.convert(request, _REQUESTS)
        except msgspec.ValidationError as error:
            raise UserError(f"the world cannot take this request: {error}") from None
        if not self._questions.world_runs:
            raise NotAnswering("the world is starting or stopping; try again in a few seconds")
        if not isinstance(asked, _Profile | _Handlers | _Code | _Deploy):
            log.info("an operator asks for %.1000s", msgspec.json.encode(asked).decode())
        match asked:
            case _Code():
                world, version = self._world, self._coordinator.rollout.version
                facts = {"run": self._config.run_id, "store": str(world.store), "version": version}
                return facts | {"text": world.source.text}
            case _Deploy():
                return await self._deploys.execute(*msgspec.structs.astuple(asked))
            case _Scale():
                return await self._scale(asked)
            case _Drain():
                return await self._drain(asked)
            case _Profile():
                return await self._profile(asked.seconds)
            case _Kick():
                player = parse_target(asked.entity)
                return await self.operations.kick(player, asked.reason, or_guest=True)
            case _Handlers():
                return {"handlers": await self.operations.handlers()}
            case _Call():
                return await self._call(asked)
        return await self.operations.read(parse_target(asked.entity), or_guest=True)

    async def _call(self, asked: _Call) -> dict[str, Any]:
        try:
            target = parse_target(asked.target, asked.guest)
            call = target, asked.handler, json.loads(asked.arguments)
            return dict(await self.operations.call(*call, asked.key, asked.wait))
        except ApiError as error:
            state = "pending" if error.code == "unavailable" else "failed"
            return {"state": state, "error": error.code, "reason": error.reason}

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
            if file.metrics.port in ports or file.api.port in ports or ports[-1] > LAST_PORT:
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
        regions, question = self._questions.regions(), partial(AskProfile, seconds=seconds)
        answers = await asyncio.gather(*(self._questions.ask([at], question) for at in regions))
        pairs = zip(regions, answers, strict=True)
        return {str(at.number): answer and answer.facts for at, answer in pairs}
