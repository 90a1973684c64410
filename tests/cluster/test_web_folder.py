"""A game's own web client, from the world file to a gateway's answer."""

import pytest

from cluster.config.world import find_world
from cluster.errors import UserError
from cluster.game_code import web_folder
from cluster.game_code.web_folder import WebFolder, read_web_folder
from gateway.server import Options
from gateway.server.pages import Pages

PRIVATE = ".env", ".git/config", "server.py", "tls.key", "node_modules/a.js", "world.db"


def folder_of(home, pages="web"):
    for name in ("index.html", "art/big cat.PNG", "help/index.html", "game.wasm", *PRIVATE):
        (home / "web" / name).parent.mkdir(parents=True, exist_ok=True)
        (home / "web" / name).write_text(name)
    text = f'[gateway]\npages = "{pages}"\n[cluster]\nstore = "web/world.db"\n'
    (home / "world.toml").write_text(text)
    read_web_folder(world := find_world(home / "world.toml"))  # as `check` and `up` do
    return WebFolder(world)


def test_each_file_is_served_with_its_type_beside_the_viewer(tmp_path):
    pages = Pages(Options(game_file=folder_of(tmp_path).file))
    for path, body, kind in [
        ("/play/", b"index.html", b"text/html"),
        ("/play/help/", b"help/index.html", b"text/html"),
        ("/play/art/big%20cat.PNG", b"art/big cat.PNG", b"image/png"),
        ("/play/game.wasm", b"game.wasm", b"application/wasm"),
    ]:
        assert pages.get(path).body == body
        assert b"Content-Type: " + kind in pages.get(path).head
    assert pages.get("/play/worldshard.js").body == pages.get("/worldshard.js").body
    assert b"Location: play/" in pages.get("/play").head
    assert b"<canvas" in pages.get("/").body
    alone = Pages(Options(game_file=folder_of(tmp_path).file, viewer=False))
    assert b"Location: play/" in alone.get("/").head
    assert Pages(Options()).get("/play/worldshard.js") is None


def test_nothing_private_and_nothing_outside_the_folder_is_served(tmp_path):
    pages = Pages(Options(game_file=folder_of(tmp_path).file))
    outside = "../world.toml", "%2e%2e%2fworld.toml", "..\\world.toml", f"{tmp_path}/world.toml"
    for name in (*PRIVATE, *outside, "art", "art/", "%00", "%ff"):
        assert pages.get(f"/play/{name}") is None, name


@pytest.mark.parametrize(
    ("pages", "problem"),
    [
        (".", "inside the world file's folder"),
        ("..", "inside the world file's folder"),
        ("web/.git", "not a hidden one"),
        ("missing", "cannot be read"),
        ("web/index.html", "cannot be read"),
        ("web/art", "has no index.html"),
    ],
)
def test_a_wrong_folder_is_refused(tmp_path, pages, problem):
    with pytest.raises(UserError, match=f"gateway.pages .*{problem}"):
        folder_of(tmp_path, pages)


@pytest.mark.parametrize(("limit", "value"), [("MAX_BYTES", 30), ("MAX_FILES", 3)])
def test_a_folder_past_a_limit_is_refused(tmp_path, monkeypatch, limit, value):
    monkeypatch.setattr(web_folder, limit, value)
    with pytest.raises(UserError, match="at most"):
        folder_of(tmp_path)


@pytest.mark.parametrize("target", ["world.toml", "."])
def test_a_symbolic_link_is_refused_and_stops_no_gateway_that_starts_later(tmp_path, target):
    folder_of(tmp_path)
    (tmp_path / "web/link").symlink_to(tmp_path / target)
    with pytest.raises(UserError, match="symbolic link"):
        folder_of(tmp_path)
    assert WebFolder(find_world(tmp_path / "world.toml")).file("link") is None


def test_edits_show_only_while_developing(tmp_path):
    folder = folder_of(tmp_path)
    (tmp_path / "web/index.html").write_text("new")
    assert folder.file("index.html") == b"index.html"
    folder.follows_edits = True
    assert folder.file("index.html") == b"new"
    (tmp_path / "web/index.html").unlink()
    assert folder.file("index.html") == b"new"
