"""Plays a scenario with all clients side by side, and keeps a verdict for each."""

import asyncio
import itertools

import pytest

from tests.conformance.checks import check_frames
from tests.conformance.clients import CLIENTS
from tests.conformance.driver import Driver, until
from tests.conformance.link import Link
from tests.conformance.values import to_json

PLAYERS = {f"{kind.name}-{way}": (kind, way) for kind in CLIENTS for way in kind.transports}
"""Each client plays once on each of its transports."""

HOME = (100, 50)
"""Open ground in the first region."""


def scenario(play):
    """Make `async def test_x(seat)` one test for each of `PLAYERS`. The first to run plays all."""

    @pytest.mark.long
    @pytest.mark.xdist_group("conformance")
    @pytest.mark.parametrize("player", PLAYERS)
    def test(stage, player, request):
        selected = [item for item in request.session.items if item.obj is test]
        players = [item.callspec.params["player"] for item in selected]
        if error := stage.verdicts(play, players)[player]:
            raise error

    return test


class Stage:
    def __init__(self, world, public_world, folder):
        self.world, self.public_world, self.folder = world, public_world, folder
        self.layers = itertools.count(1)
        self._runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        self._commands, self._drivers, self._verdicts = {}, {}, {}

    def close(self):
        for driver in self._drivers.values():
            self._runner.run(driver.stop())
        self._runner.close()

    def verdicts(self, play, players):
        """For each player, the exception with which the scenario failed or was skipped, or None."""
        if play not in self._verdicts:
            verdicts = {player: self._prepare(player) for player in players}
            ready = [player for player in players if verdicts[player] is None]
            self._verdicts[play] = verdicts | self._runner.run(self._play_all(play, ready))
        return self._verdicts[play]

    def _prepare(self, player):
        kind, _ = PLAYERS[player]
        if kind.name not in self._commands:
            try:
                self._commands[kind.name] = kind.prepare()
            except (Exception, pytest.skip.Exception, pytest.fail.Exception) as error:
                self._commands[kind.name] = error
        if isinstance(prepared := self._commands[kind.name], BaseException):
            return prepared
        command, environment = prepared
        trust = dict.fromkeys(
            ["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"], str(self.public_world.certificate)
        )
        self._drivers.setdefault(player, Driver(command, {**environment, **trust}))
        return None

    async def _play_all(self, play, players):
        company = Company(players)

        async def play_one(player):
            seat = Seat(self, player, self._drivers[player], company)
            try:
                await self._drivers[player].start()
                await play(seat)
                for session in seat.sessions:
                    check_frames(session)
            except (Exception, pytest.fail.Exception) as error:
                await self._drivers[player].stop()
                return error
            else:
                closing = [session.do("close") for session in seat.sessions]
                return next(
                    filter(None, await asyncio.gather(*closing, return_exceptions=True)), None
                )
            finally:
                company.playing.remove(player)
                for link in seat.links:
                    link.close()

        return dict(zip(players, await asyncio.gather(*map(play_one, players)), strict=True))


class Company:
    """Those who are still playing a scenario. One that fails holds up nobody."""

    def __init__(self, players):
        self.playing = set(players)
        self._arrived, self._actions = {}, {}

    async def together(self, player, action):
        arrived = self._arrived.setdefault(action, set())
        arrived.add(player)
        while not self.playing <= arrived:  # noqa: ASYNC110
            await asyncio.sleep(0.02)
        if action not in self._actions:
            self._actions[action] = asyncio.create_task(asyncio.to_thread(action))
        await self._actions[action]


class Seat:
    """One client's part in one scenario. Its players see nobody else's."""

    def __init__(self, stage, player, driver, company):
        kind, self.transport = PLAYERS[player]
        self.world, self.public_world, self.form = stage.world, stage.public_world, kind.form
        self.layer = next(stage.layers)
        self.folder = stage.folder / f"seat {self.layer}"
        self.sessions, self.links = [], []
        self._player, self._driver, self._company = player, driver, company

    def name(self, name):
        """One that no other seat uses."""
        return f"{name} {self.layer}"

    def url(self, port, *, secure=False, host="127.0.0.1"):
        scheme = {"ws": "wss", "tcp": "tls"}[self.transport] if secure else self.transport
        return f"{scheme}://{host}:{port}"

    def gateway(self, number):
        return self.url(self.world.gateway_ports[number])

    async def link(self, gateway_port=None, ssl=None):
        link = Link(gateway_port or self.world.gateway_ports[0], seed=self._player)
        await link.open(ssl)
        link.url = self.url(link.port)
        self.links.append(link)
        return link

    async def join(self, name=None, *urls, at=HOME, options=(), **settings):
        session = self._driver.new_session()
        await session.do(
            "connect",
            urls=urls or [self.gateway(0)],
            name=name and self.name(name),
            options=to_json({"at": at, "layer": self.layer, **dict(options)}),
            **settings,
        )
        self.sessions.append(session)
        await until(lambda: session.frames)
        return session

    async def together(self, action):
        """Wait until every client has come this far, and then run a blocking function once."""
        await self._company.together(self._player, action)

    async def truth(self, session):
        """The player as the server has it, by the HTTP API."""
        return await asyncio.to_thread(self.world.entity, session.me.id)
