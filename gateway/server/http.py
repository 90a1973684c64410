"""As much HTTP as a gateway speaks: one GET or HEAD on a connection, without a body."""

import re
from collections.abc import Mapping
from http import HTTPStatus
from typing import NamedTuple

MAX_REQUEST_BYTES = 16 * 1024
MAX_HEADERS = 100

_REQUEST_LINE = re.compile(r"([A-Z]+) (/[!-~]*) HTTP/1\.[01]")
_HEADER_NAME = re.compile(r"[-!#$%&'*+.^_`|~0-9A-Za-z]+")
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

    def lists(self, header: str, token: str) -> bool:
        return token in (item.strip() for item in self.headers.get(header, "").lower().split(","))


def parse_request(head: bytes) -> HttpRequest:
    first, *lines = head.decode("latin-1").split("\r\n")
    found = _REQUEST_LINE.fullmatch(first)
    if found is None:
        raise Rejection(HTTPStatus.BAD_REQUEST, "this is not an HTTP/1 request")
    if found[1] not in ("GET", "HEAD"):
        raise Rejection(HTTPStatus.METHOD_NOT_ALLOWED, "use GET or HEAD", {"Allow": "GET, HEAD"})
    if len(lines) > MAX_HEADERS:
        raise too_large()
    headers: dict[str, str] = {}
    for line in lines:
        name, colon, value = line.partition(":")
        if not (colon and _HEADER_NAME.fullmatch(name)):
            raise Rejection(HTTPStatus.BAD_REQUEST, "a header is malformed")
        name, value = name.lower(), value.strip(" \t")
        headers[name] = f"{headers[name]}, {value}" if name in headers else value
    return HttpRequest(found[1], found[2].partition("?")[0], headers)


def websocket_key(request: HttpRequest) -> str:
    if request.headers.get("sec-websocket-version") != "13":
        version = {"Sec-WebSocket-Version": "13"}
        raise Rejection(HTTPStatus.UPGRADE_REQUIRED, "use WebSocket version 13", version)
    key = request.headers.get("sec-websocket-key", "")
    if not (
        request.method == "GET"
        and request.lists("connection", "upgrade")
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
