"""Serves `/metrics` and a few JSON pages, from threads of its own."""

import hmac
import json
import socket
import sys
import threading
from collections.abc import Callable, Iterable, Mapping
from socketserver import TCPServer
from typing import Any, NamedTuple
from wsgiref.simple_server import WSGIRequestHandler
from wsgiref.types import StartResponse, WSGIEnvironment

from prometheus_client import CollectorRegistry, make_wsgi_app
from prometheus_client.exposition import ThreadingWSGIServer

from cluster.operating_system.network import LOOPBACK, authority

Pages = Mapping[str, Callable[[], object]]

COMMAND_PATH = "/command"
_MAX_COMMAND_BYTES = 1 << 16


class CommandEndpoint(NamedTuple):
    """The key that a post to `COMMAND_PATH` must have, and the function that answers it."""

    key: str
    answer: Callable[[dict[str, Any]], dict[str, Any]]


class _Handler(WSGIRequestHandler):
    timeout = 10

    def log_message(self, format: str, *args: Any) -> None:
        """Keep scrapes out of the world's log."""


class MetricsServer(ThreadingWSGIServer):
    """Port 0 takes a free port. Pages are rendered on the server's threads."""

    allow_reuse_address = sys.platform != "win32"  # where it would take a port that is in use

    def __init__(
        self,
        registry: CollectorRegistry,
        port: int,
        pages: Pages,
        commands: CommandEndpoint | None = None,
        host: str = LOOPBACK,
    ) -> None:
        self._commands = commands
        self._metrics = make_wsgi_app(registry)
        self._pages = pages
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, port), _Handler)
        self.set_app(self._answer)
        self.address = authority(host, self.server_port)
        self._closed = False
        self._thread = threading.Thread(target=self._serve, name="metrics", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closed = True
        socket.create_connection(self.socket.getsockname()[:2]).close()  # wakes the thread
        self._thread.join()
        self.server_close()

    def server_bind(self) -> None:
        # The base class asks DNS for the host's name.
        TCPServer.server_bind(self)
        self.server_name, self.server_port = self.socket.getsockname()[:2]
        self.setup_environ()

    def handle_error(self, request: socket.socket | tuple[bytes, socket.socket], _: Any) -> None:
        """A scraper that stalls or hangs up is not worth a traceback."""

    def _serve(self) -> None:
        """Unlike `serve_forever`, this sleeps until a request comes."""
        while not self._closed:
            self.handle_request()

    def _answer(self, request: WSGIEnvironment, respond: StartResponse) -> Iterable[bytes]:
        path = request["PATH_INFO"]
        if path == "/metrics":
            body: Iterable[bytes] = self._metrics(request, respond)
            return body
        if path in self._pages:
            return _json(respond, "200 OK", self._pages[path]())
        if path == COMMAND_PATH and self._commands and request["REQUEST_METHOD"] == "POST":
            return _json(respond, *_run_command(self._commands, request))
        respond("404 Not Found", [("Content-Type", "text/plain; charset=utf-8")])
        return [f"The pages here are {', '.join(['/metrics', *self._pages])}.\n".encode()]


def _run_command(commands: CommandEndpoint, request: WSGIEnvironment) -> tuple[str, dict[str, Any]]:
    try:
        length = int(request["CONTENT_LENGTH"])
        body = request["wsgi.input"].read(length) if 0 < length <= _MAX_COMMAND_BYTES else b""
        command = json.loads(body)
    except (ValueError, RecursionError):
        command = None
    authorization = request.get("HTTP_AUTHORIZATION", "").encode()
    if not hmac.compare_digest(authorization, f"Bearer {commands.key}".encode()):
        return "403 Forbidden", {"refusal": "the command does not have this world's key"}
    if not isinstance(command, dict):
        return "400 Bad Request", {"refusal": "a command is a small JSON object"}
    return "200 OK", commands.answer(command)


def _json(respond: StartResponse, status: str, value: object) -> list[bytes]:
    respond(status, [("Content-Type", "application/json")])
    return [json.dumps(value).encode()]
