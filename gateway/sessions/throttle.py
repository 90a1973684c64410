"""Limits the rate of one client's messages, before they are decoded."""

from collections import deque

from gateway.protocol import Code, ProtocolError
from gateway.protocol.limits import MAX_MESSAGE_BYTES, MAX_WAITING_MESSAGES, MESSAGE_WEIGHT_BYTES


class TokenBucket:
    """Tokens that come back at `rate` a second, up to `size`."""

    __slots__ = ("_filled_at", "rate", "size", "tokens")

    def __init__(self, rate: float, size: float, now: float) -> None:
        self.rate, self.size, self.tokens, self._filled_at = rate, size, size, now

    def fill(self, now: float) -> float:
        self.tokens = min(self.size, self.tokens + (now - self._filled_at) * self.rate)
        self._filled_at = now
        return self.tokens

    def take(self, now: float, cost: float = 1.0, surcharge: float = 0.0) -> bool:
        """Pay `cost` if there are enough tokens, and then `surcharge` even if it leaves a debt."""
        if self.fill(now) < cost:
            return False
        self.tokens -= cost + surcharge
        return True


class Throttle(TokenBucket):
    """A bucket with a queue for the messages that it cannot pay for yet."""

    __slots__ = ("waiting",)

    def __init__(self, rate: float, now: float) -> None:
        super().__init__(rate, rate, now)
        self.waiting: deque[bytes] | None = None

    def passes(self, data: bytes, now: float) -> bool:
        """If not, the message waits for `release`. Raise if too many are waiting."""
        if not self.waiting and self.take(now, 1, len(data) // MESSAGE_WEIGHT_BYTES):
            return True
        if len(data) > MAX_MESSAGE_BYTES:
            return True  # so that it is refused at once, and never queued
        if self.waiting is None:
            self.waiting = deque()
        if len(self.waiting) >= MAX_WAITING_MESSAGES:
            raise ProtocolError(
                f"messages come faster than the limit of {self.rate:g} a second", Code.TOO_FAST
            )
        self.waiting.append(data)
        return False

    def release(self, now: float) -> bytes | None:
        if self.waiting and self.take(now, 1, len(self.waiting[0]) // MESSAGE_WEIGHT_BYTES):
            return self.waiting.popleft()
        return None
