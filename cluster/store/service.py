"""The store as a process of the world: the one writer, answering regions and gateways."""

import math

from cluster.store.errors import Outage
from cluster.store.interface import REQUESTS, Store, StoreRequest, log
from shard.machine import Address, Machine, Message


class Troubled(Machine):
    def __init__(self) -> None:
        super().__init__()
        self.trouble: str | None = None
        """Why requests go unanswered. Their senders wait and ask again."""

    def _note(self, trouble: str | None) -> None:
        if trouble is None and self.trouble is not None:
            log.info("the store works again")
        elif trouble != self.trouble:
            log.error("the world is paused: %s", trouble)
        self.trouble = trouble


class StoreService(Troubled):
    """Answers each request as it comes, which suits virtual time."""

    def __init__(self, store: Store) -> None:
        super().__init__()
        self.store = store

    def close(self) -> None:
        self.store.close()

    def receive(self, sender: Address, message: Message, now: float) -> None:
        if not isinstance(message, REQUESTS):
            return
        try:
            [answer] = self.store.serve([StoreRequest(sender.number, message)], now)
        except Outage as outage:
            self._note(str(outage))
            return
        self._note(None)
        if answer is not None:
            self.send(sender, answer)

    def advance(self, now: float) -> float:
        return math.inf
