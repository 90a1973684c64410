"""The viewer's files and those of a game's own web client, with their headers."""

from collections.abc import Mapping
from http import HTTPStatus
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from gateway.server.http import Response, response
from gateway.server.options import Options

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
    ".mjs": "text/javascript; charset=utf-8",
    ".txt": "text/plain; charset=utf-8",
    ".json": "application/json",
    ".map": "application/json",
    ".webmanifest": "application/manifest+json",
    ".wasm": "application/wasm",
    ".svg": "image/svg+xml",
    ".ico": "image/x-icon",
    ".jpg": "image/jpeg",
    ".mp3": "audio/mpeg",
    **{f".{kind}": f"image/{kind}" for kind in ("png", "jpeg", "gif", "webp", "avif")},
    **{f".{kind}": f"audio/{kind}" for kind in ("ogg", "wav")},
    **{f".{kind}": f"video/{kind}" for kind in ("mp4", "webm")},
    **{f".{kind}": f"font/{kind}" for kind in ("woff", "woff2", "ttf", "otf")},
}


class Pages:
    """Files are looked up in memory, so that no request's path reaches the file system."""

    def __init__(self, options: Options) -> None:
        self._game_file = options.game_file
        self._fixed: dict[str, Response] = {}
        client = PACKAGE / "javascript" / "worldshard.js"
        if options.game_file is not None:
            # The address is relative, so that it holds behind a proxy that adds a prefix.
            to_game = response(HTTPStatus.FOUND, b"", {"Location": "play/"})
            self._fixed |= {"/": to_game, "/play": to_game}
            self._fixed["/play/worldshard.js"] = _page(client.name, client.read_bytes())
        if options.viewer:
            for file in filter(Path.is_file, [*(PACKAGE / "viewer").glob("[!.]*"), client]):
                policy = {"Content-Security-Policy": POLICY, "Referrer-Policy": "no-referrer"}
                self._fixed[f"/{file.name}"] = _page(file.name, file.read_bytes(), policy)
            if "/index.html" in self._fixed:
                self._fixed["/"] = self._fixed["/index.html"]

    def get(self, path: str) -> Response | None:
        if self._game_file is not None and path.startswith("/play/"):
            name = unquote(path.removeprefix("/play/")) + "index.html" * path.endswith("/")
            if (content := self._game_file(name)) is not None:
                return _page(name, content)
        return self._fixed.get(path)


def _page(name: str, content: bytes, headers: Mapping[str, str] = {}) -> Response:
    kind = _TYPES.get(PurePosixPath(name).suffix.lower(), "application/octet-stream")
    usual = {"Content-Type": kind, "Cache-Control": "no-cache"}
    return response(HTTPStatus.OK, content, {**usual, **headers})
