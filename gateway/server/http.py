"""As much HTTP as a gateway speaks: one GET or HEAD on a connection, without a body."""

import contextlib
import re
from collections.abc import Mapping
from http import HTTPStatus
from typing import NamedTuple

import h11

MAX_REQUEST_BYTES = 16 * 1024
MAX_HEADERS = 100

_FORBIDDEN = re.compile(rb"[\0\v\f]|\r(?!\n)|(?<!\r)\n|\n[ \t]")
"""Control characters, stray line ends and folded headers. h11 accepts some of them, and takes a
second to refuse a control character that follows 16 KiB of spaces."""

_WEBSOCKET_KEY = re.compile(r"[A-Za-z0-9+/]{22}==")


class Response(NamedTuple):
    head: bytes
    body: bytes


class Rejection(Exception):
    def __init__(self, status: HTTPStatus, line: str, headers: Mapping[str, str] = {}) -> None:
        super().__init__(line)
        self.status = status
        self.response = text(status, line, headers)


class HttpRequest(NamedTuple):
    method: str
    path: str
    headers: dict[str, str]
    """By lower-case name. The values of a repeated header are joined by commas."""

    def has_token(self, header: str, token: str) -> bool:
        return token in (item.strip() for item in self.headers.get(header, "").lower().split(","))


def parse_request(head: bytes) -> HttpRequest:
    """Parse a request up to and including its blank line, or raise `Rejection`."""
    if head.count(b"\r\n") - 2 > MAX_HEADERS:
        raise too_large()
    parser, request = h11.Connection(h11.SERVER), None
    # h11 demands a Host of HTTP/1.1, and some health checks send none. Nothing else differs here.
    parser.receive_data(head.replace(b" HTTP/1.1\r\n", b" HTTP/1.0\r\n", 1))
    with contextlib.suppress(h11.RemoteProtocolError):
        request = None if _FORBIDDEN.search(head) else parser.next_event()
    if not (
        isinstance(request, h11.Request)
        and request.http_version == b"1.0"
        and request.target.startswith(b"/")
    ):
        raise Rejection(HTTPStatus.BAD_REQUEST, "this is not a well-formed HTTP/1 request")
    if request.method not in (b"GET", b"HEAD"):
        raise Rejection(HTTPStatus.METHOD_NOT_ALLOWED, "use GET or HEAD", {"Allow": "GET, HEAD"})
    headers: dict[str, str] = {}
    for raw_name, raw_value in request.headers:
        name, value = raw_name.decode(), raw_value.decode("latin-1")
        headers[name] = f"{headers[name]}, {value}" if name in headers else value
    return HttpRequest(request.method.decode(), request.target.decode().partition("?")[0], headers)


def websocket_key(request: HttpRequest) -> str:
    if request.headers.get("sec-websocket-version") != "13":
        version = {"Sec-WebSocket-Version": "13"}
        raise Rejection(HTTPStatus.UPGRADE_REQUIRED, "use WebSocket version 13", version)
    key = request.headers.get("sec-websocket-key", "")
    if not (
        request.method == "GET"
        and request.has_token("connection", "upgrade")
        and _WEBSOCKET_KEY.fullmatch(key)
    ):
        raise Rejection(HTTPStatus.BAD_REQUEST, "this is not a whole WebSocket handshake")
    return key


def too_large() -> Rejection:
    return Rejection(
        HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE,
        f"a request may have {MAX_REQUEST_BYTES} bytes and {MAX_HEADERS} headers at most",
    )


def text(status: HTTPStatus, line: str, headers: Mapping[str, str] = {}) -> Response:
    usual = {"Content-Type": "text/plain; charset=utf-8", "Cache-Control": "no-store"}
    return response(status, f"{line}\n".encode(), {**usual, **headers})


def response(status: HTTPStatus, body: bytes, headers: Mapping[str, str]) -> Response:
    lines = [
        f"HTTP/1.1 {status.value} {status.phrase}",
        *(f"{name}: {value}" for name, value in headers.items()),
        "X-Content-Type-Options: nosniff",
        f"Content-Length: {len(body)}",
        "Connection: close",
    ]
    return Response("\r\n".join([*lines, "", ""]).encode(), body)
