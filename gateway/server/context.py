"""What the connections of one server share."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from gateway.server.http import Response
from gateway.server.options import Options
from gateway.server.origins import Origins
from gateway.server.quotas import Quotas
from gateway.server.refusals import Refusals
from gateway.sessions import Sessions

if TYPE_CHECKING:
    from gateway.server.connection import ServerConnection

READ_BYTES = 4096
"""The size of one read. A client's allowance is checked after each."""


@dataclass(slots=True)
class ServerContext:
    sessions: Sessions
    clock: Callable[[], float]
    wake: Callable[[], None]
    healthy: Callable[[], bool]
    options: Options
    quotas: Quotas
    origins: Origins
    pages: dict[str, Response]
    refusals: Refusals
    connections: set["ServerConnection"] = field(default_factory=set)
    emptied: asyncio.Event = field(default_factory=asyncio.Event)
    read_buffer: memoryview = field(default_factory=lambda: memoryview(bytearray(READ_BYTES)))
    """Each read is copied out before the next, so one buffer serves all."""
