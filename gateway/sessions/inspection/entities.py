"""An entity that inspectors follow, put together from what every region reports of it.

Its owner knows its facts and whom it sees. Who sees it is known to each watcher's owner, which may
be anywhere. If no region has it, the store says whether it is a player who has logged out.
"""

import math
from collections.abc import Callable
from itertools import chain
from typing import NamedTuple

from msgspec import Raw

from gateway.protocol.messages import NIL, Details
from gateway.sessions.inspection.audience import Audience, Post
from gateway.sessions.inspection.players import name_and_guest
from shard.machine import STORE, Address, Message, region_address
from shard.messages.calls import FindPlayers, FoundPlayers
from shard.messages.survey import MAX_LISTED, AskStoredFacts, EntityReport, Sighting
from shard.region_map import RegionMap

PATIENCE_SECONDS = 1.0
"""How long it waits for a region's report, and for an entity that is between two owners."""
LOOK_UP_SECONDS = 1.0


class _Heard(NamedTuple):
    at: float
    round: int
    tick: int
    map_version: int
    sighting: Sighting


class FollowedEntity(Audience):
    def __init__(
        self,
        entity: int,
        post: Post,
        send: Callable[[Address, Message], None],
        nonce: Callable[[], bytes],
        now: float,
    ) -> None:
        super().__init__(post)
        self._entity, self._send, self._new_nonce = entity, send, nonce
        self._heard: dict[int, _Heard] = {}
        """By region: its last report, unless that is old."""
        self._facts: bytes | None = None
        self._summed_at = self._owned_at = now
        self._is_owned = False
        self._missing_since: float | None = None
        """Since when all regions have kept saying that they do not have it."""
        self._nonce, self._look_up_at = nonce(), -math.inf
        self._store_has_answered = self._is_logged_out = False
        self._account: tuple[str, bool] | None = None

    def take(self, region: int, report: EntityReport, regions: RegionMap, now: float) -> None:
        sighting, earlier = report.sightings[self._entity], self._heard.get(region)
        if earlier and earlier.tick >= report.tick:
            return
        self._heard[region] = _Heard(now, report.round, report.tick, report.map_version, sighting)
        rounds = {heard.round for heard in self._heard.values()}
        if len(rounds) == 1 and self._heard.keys() >= regions.bounds.keys():
            is_same_map = all(h.map_version == regions.version for h in self._heard.values())
            self._sum_up(now, is_complete=is_same_map)

    def take_found(self, found: FoundPlayers) -> None:
        if found.nonce != self._nonce:
            return
        player = found.players[0] if found.players else None
        self._store_has_answered = True
        self._account = name_and_guest(player.account) if player else None
        self._is_logged_out = bool(player and player.record and not self._is_owned)
        if self._is_logged_out and player and player.record and self._heard:
            self._send(region_address(min(self._heard)), AskStoredFacts(player.record))

    def take_stored_facts(self, facts: bytes) -> None:
        if self._is_logged_out:
            self.tell(Details(self._entity, "offline", self._account, Raw(facts)))

    def advance(self, now: float) -> None:
        self._heard = {r: h for r, h in self._heard.items() if now - h.at < PATIENCE_SECONDS}
        if now - self._summed_at >= PATIENCE_SECONDS:
            self._sum_up(now, is_complete=False)
        if now >= self._look_up_at and not (self._is_owned and self._store_has_answered):
            self._look_up_at = now + LOOK_UP_SECONDS
            self._send(STORE, FindPlayers(self._nonce, [self._entity], with_records=True))

    def _sum_up(self, now: float, *, is_complete: bool) -> None:
        self._summed_at = now
        owners = [heard for heard in self._heard.values() if heard.sighting.sees is not None]
        if owners and not self._is_owned:  # an answer that is on its way may be from before
            self._nonce, self._is_logged_out = self._new_nonce(), False
        self._is_owned = bool(owners)
        if owners or not is_complete:
            self._missing_since = None
        elif self._missing_since is None:
            self._missing_since = now
        if owners:
            self._owned_at = now
            self._tell_present(max(owners, key=lambda heard: heard.tick), is_complete=is_complete)
        elif self._is_logged_out and self._heard:
            pass  # it is told as each `StoredFacts` comes
        elif self._missing_since is not None and self._store_has_answered and not self._account:
            if now - self._missing_since >= PATIENCE_SECONDS:
                self.tell(Details(self._entity, "gone", None, NIL))
        elif now - self._owned_at >= 2 * PATIENCE_SECONDS:
            self.tell(Details(self._entity, "unreachable", self._account, NIL))

    def _tell_present(self, owner: _Heard, *, is_complete: bool) -> None:
        self._facts = facts = owner.sighting.facts or self._facts
        if facts is None or (sees := owner.sighting.sees) is None:
            return
        parts = [heard.sighting.seen_by for heard in self._heard.values()]
        watchers = sorted({*chain.from_iterable(part.entities for part in parts)})
        count = len(watchers) + sum(part.count - len(part.entities) for part in parts)
        is_exact = is_complete and all(heard.tick == owner.tick for heard in self._heard.values())
        lists = (sees.count, sees.entities), (count, watchers[:MAX_LISTED])
        head = self._entity, "present", self._account, Raw(facts)
        self.tell(Details(*head, owner.tick, is_exact, *lists))
