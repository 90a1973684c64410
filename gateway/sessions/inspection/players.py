"""Finds the players of a name for an inspector: the guest, and the account of a token."""

import math
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, field

from gateway.protocol import encode
from gateway.protocol.messages import Declined, FindMessage, Found
from gateway.sessions.inspection.audience import Post
from gateway.sessions.session import Session
from shard.machine import STORE, Address, Message
from shard.messages.calls import FindPlayers, FoundPlayer, FoundPlayers
from shard.messages.players import EXACTLY, GUEST_PREFIX, TOKEN_PREFIX
from shard.player_names import MAX_ACCOUNT_NAME, name_fault

MAX_SEARCHES = 16
"""At a time, by all inspectors of a gateway."""
REPEAT_SECONDS, GIVE_UP_SECONDS = 1.0, 5.0


def name_and_guest(account: str) -> tuple[str, bool]:
    return account.partition(":")[2], account.startswith(GUEST_PREFIX)


@dataclass(slots=True)
class _Search:
    began: float
    unanswered: dict[bytes, str]
    """By nonce: an address."""
    found: list[FoundPlayer] = field(default_factory=list)
    asked_at: float = -math.inf


class PlayerFinder:
    def __init__(
        self, post: Post, send: Callable[[Address, Message], None], nonce: Callable[[], bytes]
    ) -> None:
        self._post, self._send, self._nonce = post, send, nonce
        self.searches: dict[tuple[Session, str], _Search] = {}

    def start(self, session: Session, name: str, now: float) -> None:
        if session.paused:  # or its unread answers would pile up
            raise ValueError("this connection has unread messages; read those, and try again")
        normal = unicodedata.normalize("NFC", name)
        if name_fault(normal, MAX_ACCOUNT_NAME):
            self._answer(session, name, Found(name, []))
        elif (session, name) in self.searches:
            pass
        elif len(self.searches) >= MAX_SEARCHES:
            self._decline(session, name, f"{MAX_SEARCHES} searches are under way; try again")
        else:
            addresses = (f"{EXACTLY}{prefix}{normal}" for prefix in (TOKEN_PREFIX, GUEST_PREFIX))
            self.searches[session, name] = _Search(now, {self._nonce(): a for a in addresses})
            self.advance(now)

    def remove(self, session: Session) -> None:
        self.searches = {key: each for key, each in self.searches.items() if key[0] is not session}

    def take(self, found: FoundPlayers) -> None:
        for (session, name), search in list(self.searches.items()):
            if search.unanswered.pop(found.nonce, None):
                search.found += found.players
                if not search.unanswered:
                    players = sorted(search.found, key=lambda player: player.account, reverse=True)
                    listed = [
                        (each.entity, *name_and_guest(each.account), each.region is not None)
                        for each in players
                    ]
                    self._answer(session, name, Found(name, listed))

    def advance(self, now: float) -> None:
        for (session, name), search in list(self.searches.items()):
            if now - search.began >= GIVE_UP_SECONDS:
                self._decline(session, name, "the store does not answer; try again")
            elif now - search.asked_at >= REPEAT_SECONDS:
                search.asked_at = now
                for nonce, address in search.unanswered.items():
                    self._send(STORE, FindPlayers(nonce, address=address))

    def _decline(self, session: Session, name: str, reason: str) -> None:
        self._answer(session, name, Declined(FindMessage(name), reason))

    def _answer(self, session: Session, name: str, answer: Found | Declined) -> None:
        self.searches.pop((session, name), None)
        self._post(session, (Found, name), encode(answer))
