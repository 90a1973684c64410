"""The connections that watch the whole world. Regions send surveys only while there is one."""

import math
from collections.abc import Callable, Hashable, Iterator

from gateway.protocol import encode
from gateway.protocol.messages import Chart
from gateway.sessions.inspection.requests import ASK_SECONDS, InspectorRequests
from gateway.sessions.session import Session
from shard.machine import STORE, Address, Message, region_address
from shard.messages.map_changes import AskMap, CurrentMap
from shard.messages.survey import AskSurveys
from shard.settings import WorldSettings


class Inspectors:
    def __init__(
        self,
        settings: WorldSettings,
        send: Callable[[Address, Message], None],
        random_bytes: Callable[[int], bytes],
    ) -> None:
        self._settings = settings
        self._send = send
        self._unsent: dict[Session, dict[Hashable, bytes]] = {}
        """For each inspector, what its buffer had no room for: the newest survey by its region's
        number, and the newest of each other message by its class."""
        self.requests = InspectorRequests(settings, self._post, send, random_bytes)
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
        self._expiries[session], self._unsent[session] = until, {}
        self._send_chart(session)

    def expired(self, now: float) -> list[Session]:
        return [session for session, until in self._expiries.items() if until <= now]

    def remove(self, session: Session) -> None:
        del self._unsent[session], self._expiries[session]
        self.requests.remove(session)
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
        self.requests.take_map(regions)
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
                self._post(session, region, survey)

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
        return min(self._due, self.requests.advance(now), *self._expiries.values())

    def _send_chart(self, session: Session) -> None:
        if self._chart and (unsent := self._unsent.get(session)) is not None:
            answers = {key: data for key, data in unsent.items() if not isinstance(key, int)}
            self._unsent[session] = {Chart: b""} | answers  # the surveys are of the last chart
            self._post(session, Chart, self._chart)

    def _post(self, session: Session, key: Hashable, data: bytes) -> None:
        if session in self._unsent:  # sending to one may end it
            self._unsent[session][key] = data
            self.flush(session)
