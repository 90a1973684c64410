"""What `worldshard types` does with a folder, a broken game and a running world."""

import json
import os
import subprocess
import sys

import pytest

from benchmarks.dev_process import WORLDSHARD, DevProcess, add_free_ports
from cluster.cli import main
from cluster.client_types.model import read_description
from cluster.errors import UserError
from tests.client_types import games

WRITTEN = {"typescript": "game.d.ts", "csharp": "Game.cs", "json": "game.json"}
each_language = pytest.mark.parametrize("language", WRITTEN)


@pytest.fixture
def types(tmp_path, monkeypatch, capsys):
    """Runs the command in this process, on the demo. Returns its status and its last line."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["worldshard", "types", *arguments])
        with pytest.raises(SystemExit) as ending:
            main()
        printed = capsys.readouterr()
        return ending.value.code or 0, (printed.out + printed.err).splitlines()[-1]

    return run


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def stamps(folder):
    return {path: (path.stat().st_ino, path.stat().st_mtime_ns) for path in folder.rglob("*.*")}


@each_language
def test_check_writes_nothing_and_a_second_run_touches_only_what_differs(types, tmp_path, language):
    out = tmp_path / "out"
    assert types(language, "out", "--check")[0] == 1
    assert not out.exists()
    assert types(language, "out")[0] == 0
    written, file = contents(out), out / WRITTEN[language]
    (tmp_path / "usual").touch()
    assert file.stat().st_mode == (tmp_path / "usual").stat().st_mode

    file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))  # as Git does on Windows
    before = stamps(out)
    assert [types(language, "out", *flags)[0] for flags in (["--check"], [])] == [0, 0]
    assert stamps(out) == before

    file.write_bytes(file.read_bytes().replace(b"gold", b"silver"))
    status, line = types(language, "out", "--check")
    assert (status, f"out of date in {file.name};" in line) == (1, True)
    assert b"silver" in file.read_bytes()
    assert types(language, "out")[0] == 0
    assert contents(out) == written
    assert {path for path, stamp in stamps(out).items() if before[path] != stamp} == {file}


@pytest.mark.parametrize(
    ("language", "name"),
    [("typescript", "worldshard.js"), ("csharp", "Game.cs"), ("json", "game.json")],
)
def test_a_users_file_is_not_overwritten_and_nothing_else_is_written(
    types, tmp_path, language, name
):
    (tmp_path / name).write_text("{}")
    status, line = types(language, ".")
    assert (status, f"{name} was not written by this command" in line) == (1, True)
    assert contents(tmp_path) == {name: b"{}"}


def test_a_link_is_not_written_through(types, tmp_path):
    types("json", "real")
    (tmp_path / "game.json").symlink_to("real/game.json")
    assert "was not written by this command" in types("json", ".")[1]


def test_only_its_own_files_are_removed(types, tmp_path):
    types("csharp", ".")
    copy = (tmp_path / "Worldshard/Client.cs").read_bytes()
    theirs = {"Worldshard/Copy.cs": copy, "Worldshard/Client.cs.meta": b"guid", "Mine.cs": b""}
    for name, content in theirs.items():
        (tmp_path / name).write_bytes(content)
    assert types("csharp", ".", "--no-library", "--check")[0] == 1
    assert types("csharp", ".", "--no-library")[0] == 0
    assert set(contents(tmp_path)) == {"Game.cs", "GameSupport.cs", *theirs}


def test_a_failed_write_leaves_the_old_file_whole(types, tmp_path, monkeypatch):
    def fail(_):
        raise OSError(28, "No space left on device")

    types("typescript", "out")
    before = contents(tmp_path)
    monkeypatch.setattr(os, "fsync", fail)
    status, line = types("typescript", "out", "--safe-integers")
    assert (status, "cannot write in out: No space left" in line) == (1, True)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ("rust out", 2, "'typescript', 'csharp', 'json'"),
        ("json file", 1, "file is not a folder"),
        ("json file/out", 1, "cannot write in file/out: Not a directory"),
        ("json out --token t", 2, "go with --url"),
        ("json out --url ws://127.0.0.1:1 -c world.toml", 2, "not both"),
        ("json out --url ws://127.0.0.1:1 --guest g --token t", 2, "not both"),
        ("json out --url nowhere", 2, "is not a gateway's URL"),
        ("json out -c lost.toml", 1, "cannot read the world file lost.toml"),
        ("csharp out --safe-integers", 2, "is for typescript"),
        ("typescript out --namespace A", 2, "is for csharp"),
        ("csharp out --namespace My.class", 2, "--namespace must be"),
        ("csharp out --namespace Worldshard", 2, "--namespace must be"),
    ],
)
def test_bad_input_is_named_and_writes_nothing(types, tmp_path, arguments, status, words):
    (tmp_path / "file").touch()
    found, line = types(*arguments.split())
    assert (found, words in line) == (status, True), line
    assert contents(tmp_path) == {"file": b""}


def test_a_world_that_is_down_is_named(types, free_ports):
    url = f"ws://127.0.0.1:{free_ports(1)}"
    status, line = types("json", "out", "--url", url)
    assert (status, f"cannot ask {url}: Connection refused" in line) == (1, True)


@pytest.mark.parametrize(
    "change",
    [
        {"fingerprint": '"; run()'},
        {"kinds": None},
        *(
            {"events": [{"name": "e", "class": "E", "fields": [{"name": "f", "type": type_}]}]}
            for type_ in ({"type": "later"}, {"type": "list"}, {"type": "named", "name": "Lost"})
        ),
    ],
)
def test_a_description_that_makes_no_sense_is_refused(change):
    empty = {"fingerprint": "00", "kinds": [], "events": [], "types": [], "later": 1}
    assert read_description(empty).fingerprint == "00"
    with pytest.raises(UserError, match="cannot read the game's description"):
        read_description(empty | change)


@pytest.mark.long
def test_a_broken_game_is_named_and_leaves_the_types_alone(tmp_path):
    games.worldshard(games.write_awkward_game(tmp_path), "types", "typescript", "out")
    before = contents(tmp_path / "out")
    (tmp_path / "game.py").write_text("import worldshard\n1 / 0\n")
    command = [*WORLDSHARD, "types", "typescript", "out"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    [line] = done.stderr.splitlines()
    assert (done.returncode, "ZeroDivisionError" in line, "line 2" in line) == (1, True, True)
    assert contents(tmp_path / "out") == before


@pytest.mark.long
def test_the_output_is_the_same_each_time_and_needs_no_kernel(tmp_path, monkeypatch):
    game = games.write_awkward_game(tmp_path / "game")
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "kernels"))
    for seed in "12":
        monkeypatch.setenv("PYTHONHASHSEED", seed)
        for language in WRITTEN:
            games.worldshard(game, "types", language, tmp_path / seed)
    assert contents(tmp_path / "1") == contents(tmp_path / "2")
    assert list(tmp_path.glob("kernels/**/*.nb?")) == []
    assert {path.name for path in game.iterdir()} <= {"game.py", "world.toml", "__pycache__"}
    described = json.loads((tmp_path / "1/game.json").read_text())
    assert "Wolf" in [kind["name"] for kind in described["kinds"]]
    assert b"secret" not in b"".join(contents(tmp_path / "1")[name] for name in WRITTEN.values())


@pytest.mark.long
def test_a_world_that_is_not_local_tells_admins_and_tells_players_if_its_game_says_so(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("TEST_SECRET", "0123456789abcdef" * 4)
    world, game = games.write_awkward_game(tmp_path) / "world.toml", tmp_path / "game.py"
    port = add_free_ports(world)
    auth = '[auth]\nsecret_env = "TEST_SECRET"\nguests = true\n'
    proxied = '[gateway]\ntrusted_proxies = ["127.0.0.1"]\n'
    world.write_text(world.read_text().replace("[gateway]\n", proxied) + auth)
    games.worldshard(tmp_path, "types", "json", "out")
    player, admin = (
        games.worldshard(tmp_path, "token", "ann", *flags).strip() for flags in ([], ["--admin"])
    )
    with DevProcess(tmp_path, port) as dev:
        dev.expect("Stop it with Ctrl-C")

        def ask(*flags):
            done = dev.run("types", "json", "out", "--check", "--url", dev.url, *flags)
            return done.stdout + done.stderr

        assert "give a valid --token" in ask()
        assert "give a valid --token" in ask("--token", "nonsense")
        assert "is up to date" in ask("--token", admin)
        assert "share_description = True" in ask("--token", player)
        game.write_text(game.read_text("utf-8") + "\n    share_description = True\n", "utf-8")
        dev.expect("reloaded game.py")
        assert "is up to date" in ask("--guest", "bob")
        monkeypatch.setenv("WORLDSHARD_TOKEN", player)
        assert "is up to date" in ask()
