"""The base of the client's sockets: one attempt at one gateway, from connecting to the close."""

import asyncio
import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from ssl import SSLCertVerificationError, SSLError

from picows import WSError

from gateway.client.endpoints import Endpoint
from gateway.protocol import printable


class ClientSocket(ABC):
    """Connects, sends `hello` and passes each message to `on_message`.

    Whatever `on_message` raises closes the socket and is kept as `fault`.
    """

    def __init__(
        self, endpoint: Endpoint, hello: bytes, on_message: Callable[[bytes], None]
    ) -> None:
        self.endpoint, self.on_message = endpoint, on_message
        self.fault: Exception | None = None
        self.is_open = False
        self.problem = "no answer"
        """Why the socket has closed, or why it has brought nothing so far."""
        self._close_reason = "the connection was closed"
        self.closed = asyncio.Event()
        self.task = asyncio.create_task(self._run(hello))

    @abstractmethod
    async def _connect(self) -> None: ...

    @abstractmethod
    def send(self, message: bytes) -> None: ...

    @abstractmethod
    def close(self) -> None: ...

    def cancel(self) -> None:
        """Close, even while it is still connecting."""
        self.is_open = False
        self.close()
        self.task.cancel()

    async def _run(self, hello: bytes) -> None:
        try:
            await self._connect()
            self.problem = "the world did not answer"
            if not self.closed.is_set():
                self.is_open = True
                self.send(hello)
                await self.closed.wait()
            self.problem = self._close_reason
        except TimeoutError:
            self.problem = "no answer"
        except OSError as error:
            self.problem = _describe(error)
        except WSError as error:
            self.problem = _describe_answer(error)
        finally:
            self.is_open = False
            self.close()


def _describe(error: OSError) -> str:
    if isinstance(error, SSLCertVerificationError):
        return f"its certificate is not trusted ({getattr(error, 'verify_message', error)})"
    if isinstance(error, SSLError):
        return f"no TLS handshake ({getattr(error, 'reason', error)})"
    if type(error).__module__ == "builtins" and error.errno:
        return os.strerror(error.errno)
    return str(error) or "the connection was closed"


def _describe_answer(error: WSError) -> str:
    """A gateway explains a refusal in one line of plain text."""
    head, body = (bytes(getattr(error, part, b"") or b"") for part in ("raw_header", "raw_body"))
    if b"content-type: text/plain" not in head.lower() or not body.strip():
        return f"not a gateway ({error})"
    status = b" ".join(head.split(maxsplit=2)[1:2])
    return printable((b"%b (HTTP %b)" % (body.strip()[:200], status)).decode(errors="replace"))
