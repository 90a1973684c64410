"""Takes inspectors' requests, and keeps asking the regions for what those need."""

import math
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from gateway.protocol import encode
from gateway.protocol.messages import AreaItem, Declined, FindMessage, InspectorRequest, LookMessage
from gateway.sessions.inspection.areas import WatchedArea
from gateway.sessions.inspection.audience import Audience, Post
from gateway.sessions.inspection.entities import FollowedEntity
from gateway.sessions.inspection.players import PlayerFinder
from gateway.sessions.session import Session
from shard.machine import Address, Message, region_address
from shard.maps import MAIN
from shard.messages.calls import FoundPlayers
from shard.messages.survey import (
    REPORT_SECONDS,
    Area,
    AreaReport,
    AskReports,
    EntityReport,
    StoredFacts,
)
from shard.region_map import Rect, RegionMap
from shard.settings import WorldSettings

Answer = AreaReport | EntityReport | StoredFacts | FoundPlayers

MAX_SUBJECTS = 8
"""How many different areas, and how many entities, the inspectors of one gateway may ask for."""

ASK_SECONDS = 1.0
SOONEST_ASK_SECONDS = 0.1
"""However fast the requests change, the regions hear of it no more often."""

K = TypeVar("K")
A = TypeVar("A", bound=Audience)


class InspectorRequests:
    def __init__(
        self,
        settings: WorldSettings,
        post: Post,
        send: Callable[[Address, Message], None],
        random_bytes: Callable[[int], bytes],
    ) -> None:
        self._maps, self._post, self._send = settings.maps, post, send
        self._nonce = partial(random_bytes, 8)
        self._regions: RegionMap | None = None
        self._areas: dict[Area, WatchedArea] = {}
        self._entities: dict[int, FollowedEntity] = {}
        self._finder = PlayerFinder(post, send, self._nonce)
        self._has_changed = False
        self._asked_at = self._due = -math.inf

    def take_map(self, regions: RegionMap) -> None:
        self._regions = regions
        self._has_changed |= bool(self._areas or self._entities)

    def take_request(self, session: Session, request: InspectorRequest, now: float) -> None:
        try:
            if isinstance(request, FindMessage):
                self._finder.start(session, request.name, now)
            elif isinstance(request, LookMessage):
                self._leave(self._areas, session)
                if request.area is not None:
                    area = self._checked(request.area)
                    new_area = partial(WatchedArea, area, self._post)
                    self._join(self._areas, session, area, new_area, "look at {} areas")
            else:
                self._leave(self._entities, session)
                if (entity := request.entity) is not None:
                    new = partial(FollowedEntity, entity, self._post, self._send, self._nonce, now)
                    self._join(self._entities, session, entity, new, "follow {} entities")
        except ValueError as error:
            self._post(session, type(request), encode(Declined(request, str(error))))

    def take_answer(self, sender: Address, answer: Answer, now: float) -> None:
        if isinstance(answer, AreaReport):
            if area := self._areas.get(answer.area):
                area.take(sender.number, answer, now)
        elif isinstance(answer, EntityReport):
            for entity in answer.sightings:
                if (followed := self._entities.get(entity)) and self._regions:
                    followed.take(sender.number, answer, self._regions, now)
        elif isinstance(answer, StoredFacts):
            if followed := self._entities.get(answer.entity):
                followed.take_stored_facts(answer.facts)
        else:
            self._finder.take(answer)
            for followed in list(self._entities.values()):
                followed.take_found(answer)

    def remove(self, session: Session) -> None:
        self._leave(self._areas, session)
        self._leave(self._entities, session)
        self._finder.remove(session)

    def advance(self, now: float) -> float:
        if not (self._areas or self._entities or self._finder.searches or self._has_changed):
            return math.inf
        if now >= self._due:
            self._due = now + REPORT_SECONDS
            self._finder.advance(now)
            for area in list(self._areas.values()):
                area.advance(now)
            for followed in list(self._entities.values()):
                followed.advance(now)
        if now >= self._ask_at():
            self._ask(now)
        return min(self._due, self._ask_at())

    def _checked(self, area: AreaItem) -> Area:
        name, instance, layer, x0, y0, x1, y1 = area
        if x0 > x1 or y0 > y1:
            raise ValueError("an area's corners are x0, y0, x1, y1, with x0 <= x1 and y0 <= y1")
        return Area(self._maps.zone(MAIN, name, instance), layer, Rect(x0, y0, x1, y1))

    def _ask_at(self) -> float:
        return self._asked_at + (SOONEST_ASK_SECONDS if self._has_changed else ASK_SECONDS)

    def _ask(self, now: float) -> None:
        self._asked_at, self._has_changed = now, False
        if self._regions is None:
            return
        for watched in self._areas.values():
            watched.choose_drawer(self._regions.bounds)
        for region in sorted(self._regions.covers):  # one that is retiring may still own entities
            areas = [(area, watched.digest_for(region)) for area, watched in self._areas.items()]
            self._send(region_address(region), AskReports(areas, [*self._entities]))

    def _join(
        self, audiences: dict[K, A], session: Session, key: K, new: Callable[[], A], doing: str
    ) -> None:
        if key not in audiences:
            if len(audiences) >= MAX_SUBJECTS:
                raise ValueError(f"this gateway's inspectors {doing.format(MAX_SUBJECTS)} already")
            audiences[key], self._has_changed = new(), True
        audiences[key].add(session)

    def _leave(self, audiences: dict[K, A], session: Session) -> None:
        for key, audience in list(audiences.items()):
            audience.sessions.pop(session, None)
            if not audience.sessions:
                del audiences[key]
                self._has_changed = True
