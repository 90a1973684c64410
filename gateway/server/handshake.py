"""A connection's first bytes, which make it a TCP link, a WebSocket or one HTTP exchange."""

from http import HTTPStatus

from gateway.protocol import Code
from gateway.server import http
from gateway.server.connection import TLS_FIRST_BYTE, ByteReceiver, ServerConnection
from gateway.server.http import HttpRequest, Rejection, Response
from gateway.server.tcp import TcpLink
from gateway.server.websocket import WebSocketLink
from gateway.transport.addresses import forwarded_client, is_within

PAGE_SECONDS = 20.0
"""How long a browser has to download a file."""

_END = b"\r\n\r\n"


class Handshake(ByteReceiver):
    def __init__(self, connection: ServerConnection) -> None:
        self._connection = connection
        self._context = connection.context
        self._lacks_tls = self._context.options.certificate is not None and not connection.secure
        self._received = bytearray()
        self._wants_body = True

    def feed(self, data: bytes) -> int:
        if self._connection.closing:
            return 0
        try:
            if not self._received:
                if data[0] == TLS_FIRST_BYTE and not self._connection.secure:
                    raise Rejection(HTTPStatus.BAD_REQUEST, "this gateway has no TLS")
                if not data[:1].isupper():
                    return self._open_tcp(data)
            return self._read_request(data)
        except Rejection as rejection:
            self._reject(rejection)
            return 0

    def refuse(self, code: Code, reason: str) -> None:
        if self._received and not self._connection.closing:
            late = code is Code.TIMEOUT
            status = HTTPStatus.REQUEST_TIMEOUT if late else HTTPStatus.TOO_MANY_REQUESTS
            self._reject(Rejection(status, reason))

    def _open_tcp(self, data: bytes) -> int:
        link = TcpLink(self._connection)
        link.open(local=self._context.options.local and self._connection.peer.is_loopback)
        if self._lacks_tls:
            link.refuse(Code.BAD_MESSAGE, "this gateway takes only TLS; connect to tls://")
        return link.feed(data)

    def _read_request(self, data: bytes) -> int:
        received = self._received
        searched = max(0, len(received) - len(_END))
        received += data
        end = received.find(_END, searched, http.MAX_REQUEST_BYTES)
        if end < 0:
            if len(received) >= http.MAX_REQUEST_BYTES:
                raise http.too_large()
            return 0
        end += len(_END)
        request = http.parse_request(bytes(received[:end]))
        self._wants_body = request.method != "HEAD"
        self._count_forwarded(request)
        if self._connection.closing:
            return 0
        if self._lacks_tls and request.path != "/healthz":
            line = "this gateway takes only TLS; connect to wss:// or https://"
            raise Rejection(HTTPStatus.BAD_REQUEST, line)
        if request.path == "/" and request.has_token("upgrade", "websocket"):
            return self._open_websocket(request, bytes(received[end:]))
        self._answer(self._page(request), PAGE_SECONDS)
        return 0

    def _count_forwarded(self, request: HttpRequest) -> None:
        connection, context = self._connection, self._context
        header, proxies = request.headers.get("x-forwarded-for"), context.options.trusted_proxies
        if header is not None and connection.slot.counted and is_within(connection.peer, proxies):
            client = forwarded_client(header, connection.peer, proxies)
            connection.client = client
            context.quotas.assign(connection.slot, client, context.clock())
            if connection.slot.over_limit and not context.quotas.explanations.take(context.clock()):
                # It is no longer counted, so it may not linger.
                self._reject(Rejection(*connection.slot.over_limit))
                connection.abort()

    def _open_websocket(self, request: HttpRequest, rest: bytes) -> int:
        """Upgrade even a connection that is over a limit: a browser hides HTTP statuses."""
        key, origins = http.websocket_key(request), self._context.origins
        if not origins.allow(request.headers):
            line = "pages of this origin may not connect; add it to gateway.origins"
            raise Rejection(HTTPStatus.FORBIDDEN, line)
        link = WebSocketLink(self._connection, key)
        link.open(local=origins.is_local(request.headers))
        return link.feed(rest)

    def _page(self, request: HttpRequest) -> Response:
        context, over_limit = self._context, self._connection.slot.over_limit
        if over_limit is not None:
            raise Rejection(*over_limit, {"Retry-After": "1"})
        if request.path == "/healthz":
            if context.sessions.accepting and context.healthy():
                return http.text(HTTPStatus.OK, "ok")
            return http.text(HTTPStatus.SERVICE_UNAVAILABLE, "this gateway is not taking clients")
        if page := context.pages.get(request.path):
            return page
        if request.path != "/":
            raise Rejection(HTTPStatus.NOT_FOUND, "not found; clients connect to /")
        line = "a worldshard gateway; connect by WebSocket"
        raise Rejection(HTTPStatus.UPGRADE_REQUIRED, line, {"Upgrade": "websocket"})

    def _reject(self, rejection: Rejection) -> None:
        self._context.refusals.by_http(self._connection.client, rejection.status)
        self._answer(rejection.response)

    def _answer(self, response: Response, seconds: float | None = None) -> None:
        self._connection.transport.writelines(response if self._wants_body else response[:1])
        self._connection.finish(seconds)
