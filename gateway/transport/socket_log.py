"""Keeps a peer's socket errors out of the log, so that no peer can fill it."""

import asyncio
import logging
from typing import Any


class _PeerFaultsAreNotErrors(logging.LoggerAdapter):  # type: ignore[type-arg]
    """Only a traceback, which is our fault, keeps its level.

    Passing an adapter also stops picows from making a logger for each connection.
    """

    def log(self, level: int, msg: object, *args: object, **kwargs: Any) -> None:
        super().log(level if kwargs.get("exc_info") else logging.DEBUG, msg, *args, **kwargs)


SOCKET_LOG = _PeerFaultsAreNotErrors(logging.getLogger("worldshard.websocket"))


def silence_peer_errors(loop: asyncio.AbstractEventLoop) -> None:
    """aiofastnet warns of writes to a peer that has just gone, and of a hang-up during TLS."""
    logging.getLogger("aiofastnet").setLevel(logging.ERROR)
    usual = loop.get_exception_handler()

    def handle(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        if context.get("exception") is ConnectionResetError:  # aiofastnet passes the class
            return
        if usual is None:
            loop.default_exception_handler(context)
        else:
            usual(loop, context)

    loop.set_exception_handler(handle)
