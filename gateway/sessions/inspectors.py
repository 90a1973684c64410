"""The connections that watch the whole world. Regions send surveys only while there is one."""

import math
from collections.abc import Callable, Iterator

from gateway.protocol import encode
from gateway.protocol.messages import Chart
from gateway.sessions.session import Session
from shard.machine import STORE, Address, Message, region_address
from shard.messages.map_changes import AskMap, CurrentMap
from shard.messages.survey import AskSurveys
from shard.settings import WorldSettings

ASK_SECONDS = 1.0

_CHART = -1
"""The chart's key among the unsent surveys, whose keys are region numbers."""


class Inspectors:
    def __init__(self, settings: WorldSettings, send: Callable[[Address, Message], None]) -> None:
        self._settings = settings
        self._send = send
        self._unsent: dict[Session, dict[int, bytes]] = {}
        """For each inspector, the newest survey of each region that its buffer had no room for."""
        self._expiries: dict[Session, float] = {}
        self._version = 0, 0
        """The store's generation and the version of its map, as last shown."""
        self._region_numbers: set[int] = set()
        self._chart = b""
        self._due = -math.inf

    def __iter__(self) -> Iterator[Session]:
        return iter(self._unsent)

    def regions(self) -> set[int]:
        """Those of the chart. It is known only while there is an inspector."""
        return self._region_numbers

    def add(self, session: Session, until: float) -> None:
        self._expiries[session] = until
        self._send_chart(session)

    def expired(self, now: float) -> list[Session]:
        return [session for session, until in self._expiries.items() if until <= now]

    def remove(self, session: Session) -> None:
        del self._unsent[session], self._expiries[session]
        if not self._unsent:
            self._version, self._region_numbers = (0, 0), set()
            self._chart, self._due = b"", -math.inf

    def take_map(self, answer: CurrentMap) -> None:
        regions, world = answer.regions, self._settings
        if not self._unsent or (answer.generation, regions.version) <= self._version:
            return
        bounds = regions.bounds
        self._version = answer.generation, regions.version
        self._region_numbers, self._due = set(bounds), -math.inf
        corners = [(region, *rect) for region, rect in sorted(bounds.items())]
        size = regions.area.x1, regions.area.y1
        maps = [
            (name, float(each.width), float(each.height), world.maps.origins.get(name))
            for name, each in world.maps.items()
        ]
        self._chart = encode(Chart(world.name, float(world.tick_rate), *size, corners, maps))
        for session in list(self._unsent):
            self._send_chart(session)

    def take_survey(self, region: int, survey: bytes) -> None:
        if region in self._region_numbers:
            for session in list(self._unsent):
                self._unsent[session][region] = survey
                self.flush(session)

    def flush(self, session: Session) -> None:
        while (unsent := self._unsent.get(session)) and not session.paused:
            session.send(unsent.pop(next(iter(unsent))))

    def advance(self, now: float) -> float:
        if not self._unsent:
            return math.inf
        if now >= self._due:
            self._due = now + ASK_SECONDS
            self._send(STORE, AskMap())
            for region in sorted(self._region_numbers):
                self._send(region_address(region), AskSurveys())
        return min(self._due, *self._expiries.values())

    def _send_chart(self, session: Session) -> None:
        self._unsent[session] = {_CHART: self._chart} if self._chart else {}
        self.flush(session)
