"""Counts and logs the mail that a store could neither deliver nor return."""

from collections.abc import Iterable

from shard.dropped_mail import DropLog
from shard.messages.storage import NOBODY, Mail, Purpose


class DroppedMail:
    """Counts since this process started."""

    def __init__(self) -> None:
        self.messages = self.events = 0
        self._log = DropLog()

    def add(self, messages: int, events: int, examples: Iterable[Mail], now: float) -> None:
        """Call this once the transaction is committed. Each example is in its returned form."""
        self.messages += messages
        self.events += events
        for mail in examples:
            self._log.write(mail, now, _why_not_returned(mail))


def _why_not_returned(mail: Mail) -> str:
    if mail.purpose == Purpose.EVENT:
        return ""
    return "the game takes no mail back" if mail.target == NOBODY else "its sender is gone"
