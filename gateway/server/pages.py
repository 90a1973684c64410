"""The viewer's files, read once, with the headers that they are served under."""

from http import HTTPStatus
from pathlib import Path

from gateway.server.http import Response, response

PACKAGE = Path(__file__).parents[1]

POLICY = (
    "default-src 'self'; connect-src 'self' ws: wss:; object-src 'none'; base-uri 'none'; "
    "form-action 'self'; frame-ancestors 'none'"
)

# Not `mimetypes`, whose answers depend on the machine.
_TYPES = {
    ".html": "text/html; charset=utf-8",
    ".css": "text/css; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".svg": "image/svg+xml",
}


def read_pages() -> dict[str, Response]:
    """Return the responses by request path, so that no request reaches the file system."""
    files = [*(PACKAGE / "viewer").glob("[!.]*"), PACKAGE / "javascript" / "worldshard.js"]
    pages = {f"/{file.name}": _page(file) for file in files if file.is_file()}
    if "/index.html" in pages:
        pages["/"] = pages["/index.html"]
    return pages


def _page(file: Path) -> Response:
    headers = {
        "Content-Type": _TYPES.get(file.suffix, "application/octet-stream"),
        "Content-Security-Policy": POLICY,
        "Referrer-Policy": "no-referrer",
        "Cache-Control": "no-cache",
    }
    return response(HTTPStatus.OK, file.read_bytes(), headers)
