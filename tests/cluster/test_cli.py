"""The commands that end without starting Ray."""

import re
import socket
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import msgpack
import pytest

from cluster.config import find_world
from cluster.config.game import load_rules
from cluster.errors import UserError
from cluster.store import open_store
from shard.builtin_games import demo
from shard.entities.leg import Leg
from shard.messages.storage import Commit, Record
from shard.settings import WorldSettings
from worldshard import __version__


@pytest.fixture
def worldshard(tmp_path):
    def run(*arguments, python=()):
        return subprocess.run(
            [sys.executable, *python, "-m", "worldshard", *arguments],
            cwd=tmp_path,
            capture_output=True,
            text=True,
            timeout=120,
        )

    return run


@pytest.fixture
def write_world(tmp_path, free_ports):
    def write(text=""):
        port = free_ports(2)
        ports = f"[gateway]\nport = {port}\n[metrics]\nport = {port + 1}\n"
        (tmp_path / "world.toml").write_text(ports + text)
        return port

    return write


def refusal(done):
    """The one line, after any that showed progress."""
    lines = [line for line in done.stderr.splitlines() if not line.endswith("...")]
    assert done.returncode != 0
    assert len(lines) == 1, done.stderr
    assert lines[0].startswith("worldshard: ")
    return lines[0]


@pytest.mark.parametrize("verb", ["up", "down", "status", "check", "bots"])
def test_an_unknown_key_stops_every_command_and_creates_nothing(worldshard, tmp_path, verb):
    (tmp_path / "world.toml").write_text("[world]\nwidht = 1")
    assert "line 2: unknown key world.widht" in refusal(worldshard(verb))
    assert [path.name for path in tmp_path.iterdir()] == ["world.toml"]


@pytest.mark.parametrize(("offset", "table"), [(0, "[gateway]"), (1, "[metrics]")])
def test_a_taken_port_is_named_with_its_key(worldshard, write_world, offset, table):
    port = write_world() + offset
    with socket.create_server(("127.0.0.1", port)):
        line = refusal(worldshard("up"))
    assert f"port {port} on 127.0.0.1 is in use" in line
    assert table in line
    assert "is not running" in refusal(worldshard("status"))


@pytest.mark.parametrize(
    ("game", "code", "words"),
    [
        ("dmeo", "", "there is no game 'dmeo'; name a built-in game (demo"),
        ("games/mine.py", "", "there is no file"),
        ("mine.py", "def broken(:\n", "mine.py, line 1"),
        ("mine.py", "\n1 / 0\n", "ZeroDivisionError: division by zero at"),
        ("mine", "import not_installed\n", "No module named 'not_installed'"),
        ("mine.py", "raise SystemExit(0)\n", "SystemExit"),
        ("mine.py", "x = 1\n", "derives from Game"),
    ],
)
def test_a_broken_game_gets_one_line(worldshard, write_world, tmp_path, game, code, words):
    write_world(f'[world]\ngame = "{game}"')
    (tmp_path / "mine.py").write_text(code)
    assert words in refusal(worldshard("check"))


@pytest.mark.parametrize("name", ["mine.py", "random.py", "my game.py"])
def test_a_game_file_loads_under_any_name_with_its_neighbours(worldshard, tmp_path, name):
    folder = tmp_path / "isles"
    folder.mkdir()
    (folder / "w.toml").write_text(f'[world]\ngame = "{name}"')
    (folder / "loot.py").write_text("")
    (folder / name).write_text(Path(demo.__file__).read_text() + "\nimport loot\n")
    done = worldshard("check", "-c", "isles/w.toml")
    assert (done.returncode, done.stderr) == (0, "")
    assert not (folder / "state").exists()


@pytest.mark.parametrize("module", ["shard.py", "gateway/__init__.py"])
def test_a_games_module_with_the_name_of_one_of_ours_is_named(tmp_path, module):
    (tmp_path / "world.toml").write_text('[world]\ngame = "game.py"')
    for path in (tmp_path / "game.py", tmp_path / module):
        path.parent.mkdir(exist_ok=True)
        path.touch()
    with pytest.raises(UserError, match=f"{module} has the name of worldshard's package"):
        load_rules(find_world(tmp_path / "world.toml"))


@pytest.mark.parametrize(
    "line",
    [
        "logs --level loud",
        "token ann --hours -1",
        "status --interval 2",
        "scale",
        "kick 99999999999999999999",
    ],
)
def test_a_wrong_flag_exits_with_2(worldshard, write_world, line):
    write_world()
    done = worldshard(*line.split())
    assert refusal(done)
    assert done.returncode == 2


def test_the_version_is_the_packages(worldshard):
    assert worldshard("--version").stdout == f"worldshard {__version__}\n"


def test_only_its_owner_can_read_a_new_store(tmp_path):
    with closing(open_store(tmp_path / "world.db", WorldSettings(), 1, 0.0)):
        assert {path.stat().st_mode & 0o777 for path in tmp_path.iterdir()} == {0o600}


def test_a_game_table_that_the_game_rejects_gets_one_line(worldshard, write_world):
    write_world('[game]\nnpcs = "many"')
    assert "npcs" in refusal(worldshard("up"))


def test_a_game_that_cannot_populate_gets_one_line(worldshard, write_world, tmp_path):
    write_world('[world]\ngame = "game.py"')
    code = "from worldshard import Game\nclass G(Game):\n def populate(self):\n  1 / 0"
    (tmp_path / "game.py").write_text(code)

    for verb in ("check", "up"):
        assert re.search("division by zero at .*game.py, line 4", refusal(worldshard(verb)))


def test_a_terrain_off_the_map_is_not_blamed_on_worldshard(worldshard, write_world, tmp_path):
    write_world('[world]\ngame = "game.py"')
    terrain = " def terrain(self, layer):\n  return Terrain([[0]], cell=9999)"
    (tmp_path / "game.py").write_text(f"from worldshard import *\nclass G(Game):\n{terrain}")

    assert refusal(worldshard("check")).strip().endswith("is not on the map main; mend the game")


@pytest.mark.parametrize(
    ("changed", "words"),
    [
        ("class Dog(Entity): hp: int = public(1)", "no entity class Wolf"),
        ("class Wolf(Entity): hp: str = public('')", "does not fit Wolf.hp"),
    ],
)
def test_a_game_that_cannot_load_its_store_gets_one_line(
    worldshard, write_world, tmp_path, changed, words
):
    write_world('[world]\ngame = "game.py"')
    with closing(open_store(tmp_path / "state/world.db", WorldSettings(), 1, 0.0)) as store:
        state = msgpack.packb({"kind_name": "Wolf", "props": {"hp": 3}})
        wolf = Record(1, 0, 0, 0, Leg.standing(0, 0, 0, 0).pack(), state)
        store.commit(0, Commit(0, 1, records=[wolf], populated=True), 0.0)
    (tmp_path / "game.py").write_text(f"from worldshard import *\nclass G(Game): pass\n{changed}")

    assert words in refusal(worldshard("check"))


def test_a_damaged_store_is_refused_and_left_as_it_is(worldshard, write_world, tmp_path):
    write_world('[cluster]\nstore = "world.db"')
    (tmp_path / "world.db").write_bytes(b"not a database" * 100)
    assert "world.db" in refusal(worldshard("up"))
    assert (tmp_path / "world.db").read_bytes() == b"not a database" * 100


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--count", "0"], "--count"),
        (["--seconds", "nan"], "--seconds must be a number above 0"),
        (["--trace", "missing.csv"], "missing.csv"),
        (["--speed", "2"], "add --trace"),
        (["--cuont", "2"], "--count"),
        ([], "is not running; start it with `worldshard up`"),
    ],
)
def test_bots_say_what_is_wrong(worldshard, write_world, flags, words):
    write_world()
    assert words in refusal(worldshard("bots", *flags))


def test_the_built_in_demo_is_always_said_and_never_among_json(worldshard):
    assert "built-in demo" in worldshard("down").stdout
    done = worldshard("status", "--json")
    assert "built-in demo" in done.stderr
    assert done.stdout == ""


def test_a_users_text_is_neither_markup_nor_control_codes(worldshard, write_world):
    write_world('[world]\nname = "[bold]:smile:[/x]"')
    assert "[bold]:smile:[/x]" in worldshard("down").stdout
    write_world('[world]\n"a\\u001b[2J\\nb" = 1')
    assert "world.a\\x1b[2j\\nb" in refusal(worldshard("down"))


def test_a_name_prints_on_a_terminal_that_lacks_its_letters(worldshard, write_world, monkeypatch):
    write_world('[world]\nname = "\\u00c5land"')
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    assert "\\xc5land" in worldshard("down").stdout


@pytest.mark.parametrize("verb", ["status", "down", "bots"])
def test_light_commands_import_neither_ray_nor_numba(worldshard, verb):
    lines = worldshard(verb, python=("-X", "importtime")).stderr.splitlines()
    imported = {line.rpartition("|")[2].strip() for line in lines}
    assert "pydantic" in imported
    assert not imported & {"ray", "numba"}
