"""What gateways have asked of this region since its last tick, at most one of a kind a player.

A request for a player who is not here is kept for a moment, since it may have overtaken a handoff.
"""

from collections.abc import Callable
from typing import Generic, TypeVar

from shard.messages.play import Attach, Detach, InputBatch

KEPT_SECONDS = 1.0

R = TypeVar("R", Attach, InputBatch, Detach)


class Requests(Generic[R]):
    def __init__(self, rank: Callable[[R], tuple[int, ...]]) -> None:
        """Of two requests for one player, the one of higher `rank` is kept."""
        self._rank: Callable[[R], tuple[int, ...]] = rank
        self._waiting: dict[int, tuple[R, int, float]] = {}

    def add(self, requests: list[R], gateway: int, now: float) -> None:
        for request in requests:
            held = self._waiting.get(request.entity)
            if held is None or self._rank(request) >= self._rank(held[0]):
                self._waiting[request.entity] = request, gateway, now

    def serve(self, handle: Callable[[R, int], bool], now: float) -> None:
        """Offer each request, with its gateway, to `handle`, which says if it is done with it."""
        self._waiting = {
            entity: (request, gateway, received)
            for entity, (request, gateway, received) in self._waiting.items()
            if not handle(request, gateway) and now - received < KEPT_SECONDS
        }
