"""Counts and logs the mail that a store could neither deliver nor return."""

from shard.dropped_mail import DropLog
from shard.messages.storage import NOBODY, Mail, Purpose


class DroppedMail:
    """Counts since this process started."""

    def __init__(self) -> None:
        self.messages = self.events = 0
        self._log = DropLog()

    def add(self, dropped: list[Mail], now: float) -> None:
        """Call this once the transaction is committed. The mail is in its returned form."""
        for mail in dropped:
            if mail.purpose == Purpose.EVENT:
                self.events += 1
                self._log.write(mail, now)
            else:
                self.messages += 1
                is_the_games = mail.target == NOBODY
                why = "the game takes no mail back" if is_the_games else "its sender is gone"
                self._log.write(mail, now, why)
