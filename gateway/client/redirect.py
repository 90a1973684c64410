"""Buffers the messages of the connection opened after a redirect, until the old one has ended."""

from gateway.protocol import ProtocolError, decode_server_message
from gateway.protocol.messages import Goodbye, Welcome

SWITCH_SECONDS = 2.0
"""How long the first connection has to end, once the second is welcomed."""


class RedirectBuffer:
    def __init__(self) -> None:
        self.held: list[bytes] = []
        self.welcomed = False
        self.refused = False

    def hold(self, data: bytes) -> None:
        self.held.append(data)
        if not (self.welcomed or self.refused):
            try:
                message = decode_server_message(data)
            except ProtocolError:
                return  # the core will report it
            self.welcomed = isinstance(message, Welcome)
            self.refused = isinstance(message, Goodbye)
