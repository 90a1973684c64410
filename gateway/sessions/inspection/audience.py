"""The inspectors that have asked for the same thing, and so share its answers."""

from collections.abc import Callable, Hashable

from gateway.protocol import encode
from gateway.protocol.messages import ServerMessage
from gateway.sessions.session import Session

Post = Callable[[Session, Hashable, bytes], None]
"""Sends a message, or keeps it until there is room, in place of an earlier one with its key."""


class Audience:
    def __init__(self, post: Post) -> None:
        self.sessions: dict[Session, None] = {}
        self._post = post
        self._told: dict[type, bytes] = {}
        """The last message of each kind."""

    def add(self, session: Session) -> None:
        self.sessions[session] = None
        for kind, data in list(self._told.items()):
            self._post(session, kind, data)

    def tell(self, message: ServerMessage) -> None:
        """Unless it is no news."""
        if (data := encode(message)) != self._told.get(type(message)):
            self._told[type(message)] = data
            for session in list(self.sessions):
                self._post(session, type(message), data)
