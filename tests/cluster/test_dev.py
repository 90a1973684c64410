"""The clock and the watcher of `worldshard dev`, and what its gateways tell clients."""

import io
import os
import pdb
import time
from pathlib import Path

import pytest

from cluster.config import find_world
from cluster.dev import clock as clocks
from cluster.dev.watcher import Watcher
from tests.gateway.conftest import script  # noqa: F401 - a fixture
from tests.gateway.script import FakeLink


@pytest.fixture
def clock():
    yield (clock := clocks.PausingClock())
    clock.close()


def test_the_clock_stands_still_while_any_hold_lasts(clock):
    with clock.held():
        before = clock()
        with clock.held():
            pass
        time.sleep(2 * clocks.PULSE_SECONDS)
        assert clock() == before
    time.sleep(0.001)
    assert clock() > before


def test_the_clock_does_not_make_up_for_a_process_that_was_suspended(clock, monkeypatch):
    clock.close()
    before, an_hour_on = clock(), time.perf_counter() + 3600
    monkeypatch.setattr(time, "perf_counter", lambda: an_hour_on)
    assert clock() - before < 0.1


def test_a_thread_at_the_prompt_of_pdb_is_noticed():
    seen = []
    commands = io.StringIO("!seen.append(clocks.is_any_thread_in_debugger())\nc\n")
    pdb.Pdb(stdin=commands, stdout=io.StringIO(), nosigint=True, readrc=False).set_trace()
    seen.append(clocks.is_any_thread_in_debugger())
    assert seen == [True, False]


def test_the_watcher_sees_the_games_files_and_after_a_mistake_any_other(tmp_path):
    def changes():
        watcher.has_changes()
        return [Path(path).name for path in watcher.take_changes()] if watcher.has_changes() else []

    (tmp_path / "state").mkdir()
    (tmp_path / "world.toml").write_text('[world]\ngame = "game.py"')
    (data := tmp_path / "map.txt").write_text("saved again while the game was loading")
    watcher = Watcher(world := find_world(tmp_path / "world.toml"))
    watcher.follow(world, {bytes(data): b"as it was loaded"})
    assert changes() == ["map.txt"]
    for name in ("new.py", "notes.txt", ".new.py.swp", "state/world.db"):
        (tmp_path / name).write_text("1")
    assert changes() == ["new.py"]
    watcher.watch_all()
    assert changes() == []
    for name in ("notes.txt", ".new.py.swp", "state/world.db"):
        (tmp_path / name).write_text("22")
    (tmp_path / "new.py").unlink()
    assert changes() == ["new.py", "notes.txt"]


def test_the_watcher_sees_a_new_file_in_a_folder_that_the_game_has_listed(tmp_path):
    (tmp_path / "world.toml").write_text('[world]\ngame = "game.py"')
    (items := tmp_path / "items").mkdir()
    os.utime(items, (0, 0))
    watcher = Watcher(world := find_world(tmp_path / "world.toml"))
    watcher.follow(world, {bytes(items) + os.sep.encode(): b""})
    assert not any([watcher.has_changes(), watcher.has_changes()])
    (items / "axe.json").write_text("1")
    assert any([watcher.has_changes(), watcher.has_changes()])


def test_a_mistake_goes_only_to_local_clients_that_know_the_message(script):  # noqa: F811
    script.sessions.announce_development(None)
    links = script.open(), FakeLink(), script.open()
    script.sessions.open(links[1], script.now, local=False)
    for link, version in zip(links, (2, 2, 1), strict=True):
        script.say(link, 3, version, {"name": "ann"})
    script.sessions.announce_development("line 3")
    told = [[message[1] for message in link.messages if message[0] == 15] for link in links]
    assert told == [[None, "line 3"], [None], []]
