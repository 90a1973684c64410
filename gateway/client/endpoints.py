"""Parses gateways' URLs, and picks the TLS context for each."""

import functools
from collections.abc import Sequence
from ssl import SSLContext, create_default_context
from typing import NamedTuple
from urllib.parse import urlsplit

_SECURE = {"ws": False, "wss": True, "tcp": False, "tls": True}

_system_context = functools.cache(create_default_context)


class Endpoint(NamedTuple):
    url: str
    websocket: bool
    host: str
    port: int
    """0 where a WebSocket's URL leaves it out."""
    ssl: SSLContext | None


def parse_endpoints(urls: str | Sequence[str], ssl: SSLContext | None = None) -> list[Endpoint]:
    if not urls and not isinstance(urls, str):
        raise ValueError("give at least one gateway's URL, such as ws://127.0.0.1:7777")
    return [_parse(url, ssl) for url in ([urls] if isinstance(urls, str) else urls)]


def redirected(current: Endpoint, url: str) -> Endpoint | None:
    """Where a redirect leads on the transport in use. None if it is malformed or would drop TLS."""
    try:
        target = _parse(url, current.ssl)
        if not target.websocket:
            return None
        if current.websocket:
            return target
        scheme, usual_port = ("tls", 443) if target.ssl else ("tcp", 80)
        host = f"[{target.host}]" if ":" in target.host else target.host
        return _parse(f"{scheme}://{host}:{target.port or usual_port}", current.ssl)
    except ValueError:
        return None


def _parse(url: str, ssl: SSLContext | None) -> Endpoint:
    mistake = ValueError(
        f"{url!r} is not a gateway's URL, such as ws://127.0.0.1:7777 or tcp://127.0.0.1:7777"
    )
    try:
        parts = urlsplit(url)
        host, port = parts.hostname, parts.port or 0
        (host or "").encode("idna")
    except ValueError:
        raise mistake from None
    websocket = parts.scheme.startswith("ws")
    if parts.scheme not in _SECURE or not host or parts.fragment:
        raise mistake
    if not websocket and (not port or parts.path.strip("/") or parts.query):
        raise mistake
    if _SECURE[parts.scheme]:
        return Endpoint(url, websocket, host, port, ssl or _system_context())
    if ssl is not None:
        raise ValueError(f"ssl= is given, but {url} is not encrypted; use wss:// or tls://")
    return Endpoint(url, websocket, host, port, None)
