"""What a game programmer uses, with all hidden that macOS or Windows lacks."""

import fcntl
import selectors
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from cluster.config import find_world
from cluster.operating_system import event_loop, files
from cluster.run.files import RunFiles
from gateway.server import quotas
from tests.platforms import pretend

SYSTEMS = ["win32", pytest.param("darwin", marks=pytest.mark.long)]


def run(system, *command, cwd=None):
    return subprocess.run(
        pretend.command(system, *command), cwd=cwd, capture_output=True, encoding="cp1252"
    )


@pytest.mark.parametrize("system", SYSTEMS)
def test_the_test_world_the_clients_and_aoi_work(system, tmp_path):
    done = run(system, "tests.platforms.libraries", tmp_path / "a café")
    assert done.stdout == "all worked\n", done.stderr


@pytest.mark.long
@pytest.mark.parametrize(
    ("code", "error"),
    [
        ("import fcntl", "ModuleNotFoundError"),
        ("import signal; signal.SIGHUP", "AttributeError"),
        ("import os; os.open('.', os.O_RDONLY)", "PermissionError"),
        ("import os; file = open('a', 'wb'); os.replace('a', 'b')", "PermissionError"),
        ("import os; file = open('a', 'wb'); os.unlink('a')", "PermissionError"),
        ("open('a', 'w')", "EncodingWarning"),
        ("import ctypes; ctypes.CDLL(None)", "TypeError"),
    ],
)
def test_the_pretended_windows_refuses_what_the_real_one_would(code, error, tmp_path):
    (tmp_path / "faulty.py").write_text(f"__name__ = 'cluster.faulty'\n{code}")
    assert run("win32", "faulty", cwd=tmp_path).stderr.splitlines()[-1].startswith(error)


def test_on_windows_up_leads_to_dev(tmp_path):
    done = run("win32", "worldshard", "up", cwd=tmp_path)
    [line] = done.stderr.splitlines()
    assert (done.returncode, "`worldshard dev`" in line) == (1, True)
    assert not any(tmp_path.iterdir())


def test_the_lock_is_the_flock_of_the_first_release(tmp_path):
    (tmp_path / "world.toml").write_text("")
    run_files = RunFiles(find_world(tmp_path / "world.toml"))
    with run_files.acquire(), run_files.lock.open() as other, pytest.raises(BlockingIOError):
        fcntl.flock(other, fcntl.LOCK_SH | fcntl.LOCK_NB)
    for kind in (fcntl.LOCK_EX, fcntl.LOCK_SH):
        with run_files.lock.open() as other:
            fcntl.flock(other, kind)
            assert run_files.acquire() is None


def test_windows_watches_more_sockets_than_one_select_takes(monkeypatch):
    def select(reading, writing, failing, timeout, select=event_loop.select.select):
        assert max(len(reading), len(writing)) <= 4
        return select(reading, writing, failing, timeout)

    monkeypatch.setattr(event_loop, "MAX_SELECTED", 4)
    monkeypatch.setattr(event_loop.select, "select", select)
    with ExitStack() as stack, event_loop._BatchingSelector() as selector:
        pairs = [[*map(stack.enter_context, socket.socketpair())] for _ in range(10)]
        for number, (near, _) in enumerate(pairs):
            selector.register(near, selectors.EVENT_READ, number)
        assert selector.select() == []
        for number in (0, 5, 9):
            pairs[number][1].send(b"x")
        selector.modify(pairs[5][0], both := selectors.EVENT_READ | selectors.EVENT_WRITE, 5)
        ready = {key.data: events for key, events in selector.select()}
    assert ready == {0: selectors.EVENT_READ, 5: both, 9: selectors.EVENT_READ}


def test_windows_waits_for_a_reader_to_close_a_file(tmp_path, monkeypatch):
    def replace(source, target, replace=Path.replace):
        if refusals:
            raise refusals.pop()
        replace(source, target)

    refusals = [PermissionError(), PermissionError()]
    monkeypatch.setattr(Path, "replace", replace)
    monkeypatch.setattr(files, "sys", pretend.view_of(sys, "", platform="win32"))
    with files.atomic_file(tmp_path / "a", overwrite=True) as file:
        file.write_bytes(b"new")
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [("a", b"new")]


def test_macos_gives_as_many_files_as_it_can(monkeypatch):
    def setrlimit(_, limits):
        if limits[0] > 10_240:
            raise ValueError("current limit exceeds maximum limit")

    monkeypatch.setattr("resource.getrlimit", lambda _: (256, 2**63 - 1))
    monkeypatch.setattr("resource.setrlimit", setrlimit)
    assert quotas.allow_open_files(65_536) == 10_240
