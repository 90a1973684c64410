"""The host and the ports on which a process serves its links and its metrics."""

import errno
import random
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from cluster.errors import UserError

T = TypeVar("T")

LOOPBACK = "127.0.0.1"
"""On a private Ray, everything but a gateway listens here."""


def authority(host: str, port: int | str) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


class Binding(NamedTuple):
    host: str = LOOPBACK
    ports: Sequence[int] = (0,)
    """Port 0 means any free port."""

    def bind(self, listen: Callable[[int], T]) -> T:
        """Try the ports in random order, so that a dead process's port is seldom reused at once."""
        for port in random.SystemRandom().sample(self.ports, len(self.ports)):
            try:
                return listen(port)
            except OSError as error:
                if error.errno != errno.EADDRINUSE:
                    raise
        raise UserError(f"every port of cluster.ports is in use on {self.host}; widen the range")


PRIVATE = Binding()
