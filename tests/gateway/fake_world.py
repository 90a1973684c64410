"""A real gateway on loopback, in front of one small stand-in for the store and a region."""

import asyncio
import itertools
import math
import os
import time
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

import msgpack

from gateway.server import Options, serve
from gateway.sessions import Sessions
from shard.machine import COORDINATOR, STORE, region_address
from shard.messages import players
from shard.messages.operation import Evacuate
from shard.messages.players import SNAPSHOT, Ending
from shard.settings import WorldSettings
from tests.gateway.frames import batch, frame, state

SETTINGS = WorldSettings(width=400, height=200, tick_rate=50)
SPEED = 5.0


async def until(condition):
    async with asyncio.timeout(20):
        for _ in itertools.takewhile(lambda _: not condition(), itertools.count()):
            await asyncio.sleep(0.005)


@asynccontextmanager
async def running(**options):
    world = FakeWorld()
    await world.start(**options)
    try:
        yield world
    finally:
        await world.stop()


@dataclass
class Player:
    entity: int
    name: str = ""
    secret: bytes = b""
    session: int = 0
    ticket: int = 0
    attached: int | None = None
    gateway: Sessions | None = None
    previous: int = SNAPSHOT
    applied: int = 0
    on_map: bool = False
    start: tuple = ()
    position: tuple = (0.0, 0.0)
    goal: tuple | None = None
    seen: set = field(default_factory=set)
    results: list = field(default_factory=list)
    moves: list = field(default_factory=list)
    calls: list = field(default_factory=list)


class FakeWorld:
    """Everyone sees everyone. `echo`, `teleport` and `deny` are its commands."""

    def __init__(self):
        self.players = {}
        self.healthy = True
        self.takes_inputs = True
        self.sends_frames = True
        self.dismisses = True
        self.has_teleport = True
        self.padding = {}
        """Bytes added to each frame, by player's name."""
        self._logins = {}
        self._dismissals = []
        self._tick = 0

    async def add_gateway(self, port=0, **options):
        """Return its port."""
        sessions = Sessions(SETTINGS, os.urandom)
        self._gateways[sessions] = server = await serve(
            sessions,
            "127.0.0.1",
            port,
            clock=time.monotonic,
            wake=self._pump,
            healthy=lambda: self.healthy,
            options=Options(**options),
        )
        return server.port

    async def start(self, port=0, **options):
        self._gateways = {}
        await self.add_gateway(port, **options)
        [(self.sessions, self.server)] = self._gateways.items()
        self.port = self.server.port
        self.url = f"ws://127.0.0.1:{self.port}"
        self.tcp_url = f"tcp://127.0.0.1:{self.port}"
        self.connections = self.server._context.connections
        self._ticking = asyncio.create_task(self._keep_ticking())

    async def stop(self):
        for server in self._gateways.values():
            await server.close()
        self._ticking.cancel()

    def player(self, name):
        return self.players[f"guest:{name}"]

    def sweep_after(self, seconds):
        """Run the first gateway's periodic checks now, as if its sockets had idled that long."""
        for connection in self.connections:
            connection.heard_at -= seconds
            connection._progress_at -= seconds
        self.server._sweeper.cancel()
        self.server._sweep()

    def cut_connections(self):
        for server in self._gateways.values():
            for connection in server._context.connections:
                connection.abort()

    def evacuate(self, url):
        """Order the first gateway's clients to `url`."""
        self.sessions.receive(COORDINATOR, Evacuate([url]), time.monotonic())

    def _by_entity(self, entity):
        return next((p for p in self.players.values() if p.entity == entity), None)

    def _pump(self):
        for sessions in self._gateways:
            sessions.advance(time.monotonic())
            for _, message in sessions.take_outbox():
                if isinstance(message, players.LoginRequest):
                    if message.nonce not in self._logins:
                        self._logins[message.nonce] = self._log_in(message)
                    sessions.receive(STORE, self._logins[message.nonce], time.monotonic())
                elif isinstance(message, players.Inputs):
                    self._take(message, sessions)

    def _log_in(self, login):
        if login.resume is None:
            player = self.players.setdefault(login.account, Player(len(self.players) + 1))
            player.secret, player.session = login.secret, player.ticket + 1
            player.applied, player.results = 0, []
        else:
            player = self._by_entity(login.resume)
            if player is None or player.secret != login.secret:
                return players.LoginDenied(login.nonce, Ending.EXPIRED)
        player.ticket += 1
        return players.LoggedIn(login.nonce, player.entity, player.session, player.ticket, 0)

    def _take(self, inputs, gateway):
        for attach in inputs.attaches:
            player = self._by_entity(attach.entity)
            if self.dismisses and player.attached is not None and player.gateway is not gateway:
                dismissal = players.Dismissal(player.entity, player.attached, Ending.SUPERSEDED)
                self._dismissals.append(dismissal)
            player.gateway = gateway
            player.attached, player.previous = attach.ticket, SNAPSHOT
            if not player.on_map:
                player.on_map, player.name = True, attach.details.name
                at = msgpack.unpackb(attach.details.options).get("at", (1.0, 1.0))
                player.start = player.position = tuple(at)
        for run in inputs.batches if self.takes_inputs else ():
            player = self._by_entity(run.entity)
            player.results = [result for result in player.results if result[0] > run.acknowledged]
            for new in run.inputs:
                if new.number > player.applied:
                    player.applied = new.number
                    self._apply(player, new)
        for detach in inputs.detaches:
            player = self._by_entity(detach.entity)
            if player.attached == detach.ticket:
                player.attached = None
                player.on_map = not detach.logout

    def _apply(self, player, new):
        if isinstance(new, players.MoveInput):
            player.goal = (new.x, new.y)
            player.moves.append(player.goal)
            return
        arguments = msgpack.unpackb(new.arguments)
        player.calls.append((new.command, arguments))
        if new.command == "teleport" and self.has_teleport:
            player.position = (arguments["x"], arguments["y"])
            outcome = None, None
        elif new.command == "echo":
            outcome = None, arguments
        elif new.command == "deny":
            outcome = "refused", arguments["why"]
        else:
            outcome = "unknown_command", "no such command"
        player.results.append((new.number, *outcome))

    async def _keep_ticking(self):
        while True:
            await asyncio.sleep(SETTINGS.tick_seconds)
            self._tick += 1
            present = [player for player in self.players.values() if player.on_map]
            for player in present:
                self._walk(player)
            dismissals, self._dismissals = self._dismissals, []
            for sessions in self._gateways if self.sends_frames else ():
                own = [p for p in present if p.attached is not None and p.gateway is sessions]
                frames = batch(self._tick, [self._row(p, present) for p in own], dismissals)
                sessions.receive(region_address(0), frames, time.monotonic())
            self._pump()

    def _walk(self, player):
        if player.goal is not None and (gap := math.dist(player.position, player.goal)):
            share = min(1.0, SPEED * SETTINGS.tick_seconds / gap)
            pairs = zip(player.position, player.goal, strict=True)
            player.position = tuple(at + (to - at) * share for at, to in pairs)

    def _row(self, player, present):
        previous, player.previous = player.previous, self._tick
        before, player.seen = player.seen, {other.entity for other in present}
        padding = self.padding.get(player.name)
        data = frame(
            self._tick,
            applied=player.applied,
            snapshot=previous == SNAPSHOT,
            left=[] if previous == SNAPSHOT else sorted(before - player.seen),
            states=[state(other.entity, *other.position, name=other.name) for other in present],
            changes=[[player.entity, {"gold": 1000}]],
            events=[[player.entity, "noise", {"data": bytes(padding)}]] if padding else [],
            results=player.results,
        )
        return player.entity, player.attached, previous, player.applied, 0, data
