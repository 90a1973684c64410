"""`worldshard dev` as its user meets it: a real process, real clients and real saves."""

import asyncio
import json
import shutil
import signal
import sys
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import msgpack
import psutil
import pytest
from playwright.sync_api import expect
from websockets.sync.client import connect as open_socket

from benchmarks.dev_process import DevProcess, add_free_ports
from gateway.client import sockets
from tests.viewer.browsers import chromium
from worldshard.client import CommandError, connect

long = pytest.mark.long

WORLD = '[world]\nname = "realm"\ngame = "game.py"\nwidth = 400\nheight = 400\n'
HIDE_RAY = "import sys; sys.modules['ray'] = None; from cluster.cli import main; main()"
WITHOUT_RAY = sys.executable, "-P", "-c", HIDE_RAY


class Folder:
    def __init__(self, path):
        self.path, self.game, self.world = path, path / "game.py", path / "world.toml"
        shutil.copy(Path(__file__).with_name("edited_game.py"), self.game)
        self.world.write_text(WORLD)
        self.port = add_free_ports(self.world)

    @contextmanager
    def dev(self, *flags):
        with DevProcess(self.path, self.port, *flags, command=WITHOUT_RAY) as dev:
            dev.expect("Stop it with Ctrl-C")
            yield dev


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


def edit(file, old, new):
    """Return the number of the line."""
    text = file.read_text()
    file.write_text(text.replace(old, new, 1))
    return text[: text.index(old)].count("\n") + 1


def append(file, text):
    file.write_text(file.read_text() + text)


async def sees(dev, text):
    await asyncio.to_thread(dev.expect, text)


async def succeeds(dev, *arguments):
    done = await asyncio.to_thread(dev.run, *arguments)
    assert done.returncode == 0, done.stderr + dev.output
    return done.stdout


def mistake_for_a_new_viewer(dev):
    with open_socket(dev.url) as socket:
        socket.send(msgpack.packb([3, 2, {"inspect": True}]))
        tag, mistake = msgpack.unpackb(socket.recv())
    assert tag == 15
    return mistake


def assert_undisturbed(dev, *clients):
    status = dev.status()
    assert not any(
        m["restarts"] for m in [status["store"], *status["regions"], *status["gateways"]]
    )
    assert [(client.connected, client.resumes) for client in clients] == [(True, 0)] * len(clients)
    assert "WARNING" not in dev.output


async def test_a_save_reloads_a_mistake_does_not_and_a_breakpoint_waits(folder):
    with folder.dev() as dev:
        async with connect(dev.url, name="ann") as ann:
            assert await ann.call("earn") == ["hello", 1]
            await sees(dev, "earned 1")
            line = edit(folder.game, '"hello"', '"howdy')
            await sees(dev, f"{folder.game}, line {line}")
            assert f"{folder.game}, line {line}" in mistake_for_a_new_viewer(dev)
            assert await ann.call("earn") == ["hello", 2]
            edit(folder.game, '"howdy', '"howdy"')
            await sees(dev, "reloaded game.py")
            assert await ann.call("earn") == ["howdy", 3]
            assert mistake_for_a_new_viewer(dev) is None

            debugged = asyncio.create_task(ann.call("debug"))
            await sees(dev, "(Pdb) ")
            dev.type("p self.gold * 2")
            await sees(dev, "206")
            dev.type("c")
            await debugged
            assert_undisturbed(dev, ann)
        dev.process.send_signal(signal.SIGINT)
        dev.expect("is saved and stopped")
        assert dev.process.wait() == 0


@long
async def test_each_kind_of_mistake_is_named_and_clears_when_mended(folder):
    with folder.dev() as dev:
        async with connect(dev.url, name="ann") as ann:
            await ann.call("earn")
            line = edit(folder.game, 'GREETING = "hello"', "from words import GREETING")
            await sees(dev, f"No module named 'words' at {folder.game}, line {line}")
            (words := folder.path / "words.py").write_text("GREETING = open('word.txt').read()")
            await sees(dev, f"{words}, line 1")
            for word in ("one", "two"):
                (folder.path / "word.txt").write_text(word)
                await sees(dev, "reloaded word.txt")
                assert (await ann.call("earn"))[0] == word

            edit(folder.game, "gold: int = public(0)", 'gold: str = public("")')
            await sees(dev, "not reloaded")
            assert "gold" in mistake_for_a_new_viewer(dev)
            edit(folder.game, 'gold: str = public("")', "gold: int = public(0)")
            await sees(dev, "mended")

            line = edit(folder.world, "width = 400", "width = wide")
            await sees(dev, f"world.toml, line {line}")
            edit(folder.world, "width = wide", "width = 500")
            await sees(dev, "need a restart, and stay as they are: world.width")
            append(folder.world, "[view]\nradius = 77\n")
            await sees(dev, "reloaded world.toml")

            append(words, "\nprint('looping')\nwhile True: pass\n")
            await sees(dev, "looping")
            words.write_text("GREETING = 'three'")
            await sees(dev, "reloaded words.py")
            assert await ann.call("earn") == ["three", 4]
            assert (ann.view.radius, ann.resumes, mistake_for_a_new_viewer(dev)) == (77, 0, None)


@long
async def test_game_code_that_would_end_the_process_is_a_mistake_like_any_other(folder):
    good = folder.game.read_text()
    migrate = (
        "import sys\nHero.schema_version = 1\n"
        "Hero.migrate = classmethod(lambda cls, props, version: sys.exit(3))"
    )
    with folder.dev() as dev:
        async with connect(dev.url, name="ann") as ann:
            await ann.call("earn")
            for code, named in [
                ("raise KeyboardInterrupt", "KeyboardInterrupt"),
                ("raise SystemExit", "SystemExit"),
                ("import asyncio\nraise asyncio.CancelledError", "CancelledError"),
                (migrate, "SystemExit: 3"),
            ]:
                folder.game.write_text(text := good + code)
                await sees(dev, f"{named} at {folder.game}, line {len(text.splitlines())}")
            folder.game.write_text(good)
            await sees(dev, "mended")
            assert await ann.call("earn") == ["hello", 2]
            assert_undisturbed(dev, ann)


@long
def test_a_save_that_repeats_a_mistake_is_answered_again(folder):
    with folder.dev() as dev:
        line = edit(folder.game, '"hello"', "nothing")
        dev.expect(f"{folder.game}, line {line}")
        append(folder.game, "# this does not mend it\n")
        dev.expect(f"{folder.game}, line {line}", seconds=20)


@long
def test_a_mistake_at_the_first_start_ends_it(folder):
    line = edit(folder.game, '"hello"', "nothing")
    with DevProcess(folder.path, folder.port) as dev:
        dev.expect(f"{folder.game}, line {line}")
        assert dev.process.wait() == 1


@long
async def test_a_handler_that_raises_or_never_ends_fails_alone(folder):
    with folder.dev() as dev:
        async with connect(dev.url, name="ann") as ann:
            for command, printed in ("fail", "KeyError: 'no such sword'"), ("spin", "in spin"):
                with pytest.raises(CommandError):
                    await ann.call(command)
                await sees(dev, printed)
            assert await ann.call("earn") == ["hello", 1]
            assert ann.resumes == 0
            assert not any(region["restarts"] for region in dev.status()["regions"])


@long
@pytest.mark.parametrize("wait", ["pdb", "suspended"])
async def test_a_long_wait_drops_nobody_and_takes_no_game_time(folder, monkeypatch, wait):
    monkeypatch.setattr(sockets, "PING_SECONDS", 0.5)
    with folder.dev() as dev:
        tcp = dev.url.replace("ws:", "tcp:")
        async with connect(dev.url, name="ann") as ann, connect(tcp, name="bob") as bob:
            before, began = await ann.call("clock"), time.monotonic()
            call = asyncio.create_task(ann.call("debug" if wait == "pdb" else "work"))
            await sees(dev, "(Pdb) " if wait == "pdb" else "working")
            if wait == "suspended":
                psutil.Process(dev.process.pid).suspend()
            for step in range(500):  # longer than the limits on handlers, heartbeats and pings
                bob.move_to(step % 50, 0)
                await asyncio.sleep(0.01)
            dev.type("c") if wait == "pdb" else psutil.Process(dev.process.pid).resume()
            await call
            assert await bob.call("clock") - before < time.monotonic() - began - 4.5
            assert_undisturbed(dev, ann, bob)


@long
async def test_a_login_outwaits_its_timeout_at_a_breakpoint(folder):
    async def log_in():
        async with connect(dev.url, name="slow", login_timeout=1) as client:
            return await client.call("earn")

    with folder.dev() as dev:
        login = asyncio.create_task(log_in())
        await sees(dev, "(Pdb) ")
        await asyncio.sleep(1.5)
        dev.type("c")
        assert await login == ["hello", 1]


@long
async def test_a_task_outwaits_its_timeout_at_a_breakpoint(folder):
    with folder.dev() as dev:
        async with connect(dev.url, name="ann") as ann:
            call = asyncio.create_task(ann.call("ask_outside"))
            await sees(dev, "(Pdb) ")
            await asyncio.sleep(2)
            dev.type("c")
            assert await call == "hello"
            assert_undisturbed(dev, ann)


@long
async def test_a_region_that_crashes_is_replaced_within_the_process(folder):
    with folder.dev() as dev:
        async with connect(dev.url, name="ann") as ann, connect(dev.url, name="bob") as bob:
            await bob.call("earn")
            crash = asyncio.create_task(ann.call("crash"))
            await sees(dev, "is being replaced")
            await ann.close()
            await asyncio.gather(crash, return_exceptions=True)
            assert await bob.call("earn") == ["hello", 2]


@long
def test_ctrl_c_ends_an_import_that_never_does(folder):
    with folder.dev() as dev:
        append(folder.game, "print('looping')\nwhile True: pass\n")
        dev.expect("looping")
        dev.process.send_signal(signal.SIGINT)
        dev.expect("is saved and stopped")


@long
async def test_kernels_compile_as_they_are_needed(folder, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(folder.path / ".kernels"))
    with folder.dev() as dev:
        async with connect(dev.url, name="ann") as ann:
            ann.move_to(210, 100)
            async for _ in ann:
                if ann.me.position == (210, 100):
                    break
            assert "compiling kernels" in dev.output
            assert_undisturbed(dev, ann)


@long
@pytest.mark.parametrize("how", ["quit", "down"])
async def test_stopping_at_a_breakpoint_rolls_the_handler_back_and_saves(folder, how):
    with folder.dev() as dev:
        async with connect(dev.url, name="ann") as ann:
            await ann.call("earn")
            call = asyncio.create_task(ann.call("debug"))
            await sees(dev, "(Pdb) ")
            dev.process.send_signal(signal.SIGINT)
            await sees(dev, "KeyboardInterrupt")
            dev.type("q") if how == "quit" else await succeeds(dev, "down")
            await sees(dev, "is saved and stopped")
            call.cancel()
        assert (dev.process.wait(), "Traceback" in dev.output) == (0, False)
    with folder.dev() as dev:
        async with connect(dev.url, name="ann") as ann:
            assert await ann.call("earn") == ["hello", 2]


@long
async def test_the_other_commands_work(folder):
    append(folder.world, f"[api]\nport = {folder.port + 2}\n")
    with folder.dev() as dev:
        async with connect(dev.url, name="ann") as ann:
            assert await succeeds(dev, "call", "player:ann", "grant", "amount=5") == "5\n"
            assert '"gold": 5' in await succeeds(dev, "inspect", "ann", "--json")
            process = psutil.Process(dev.process.pid)
            await succeeds(dev, "scale", 6)
            assert len(json.loads(await succeeds(dev, "status", "--json"))["regions"]) == 6
            threads = process.num_threads()
            await succeeds(dev, "scale", 2)
            assert "already" in await succeeds(dev, "deploy")
            assert process.num_threads() < threads
            await succeeds(dev, "profile", "--seconds", 0.5)
            await succeeds(dev, "bots", "--count", 5, "--seconds", 1)
            with pytest.raises(CommandError):
                await ann.call("fail")
            assert "no such sword" in await succeeds(dev, "logs", "--member", "region")
            assert await ann.call("earn") == ["hello", 6]
            await succeeds(dev, "kick", "ann")
        assert "grant" in read(f"http://127.0.0.1:{folder.port + 2}/v1/handlers")
        groups = json.loads(read(f"http://127.0.0.1:{folder.port + 1}/targets"))
        pages = [read(f"http://{at}/metrics") for group in groups for at in group["targets"]]
        assert sum("worldshard_tick_duration_seconds_count" in page for page in pages) == 2
        for verb in ("up", "dev"):
            assert "already running" in dev.run(verb).stderr
        assert "saved and stopped" in await succeeds(dev, "down")
        assert dev.process.wait() == 0


def read(url):
    with urllib.request.urlopen(url) as answer:
        return answer.read().decode()


@long
async def test_a_fresh_world_leaves_the_stored_one_alone(folder):
    async def earn(*flags):
        with folder.dev(*flags) as dev:
            async with connect(dev.url, name="ann") as ann:
                _, gold = await ann.call("earn")
            assert "already running" in dev.run("up").stderr
            await succeeds(dev, "backup", "copy.db", "--overwrite")
            await succeeds(dev, "down")
            return gold

    store = folder.path / "state/world.db"
    assert await earn() == 1
    stored = store.read_bytes()
    edit(folder.world, "width = 400", "width = 300")  # which the stored world would refuse
    assert [await earn("--fresh"), await earn("--fresh")] == [1, 1]
    assert store.read_bytes() == stored


@long
@pytest.mark.parametrize(
    "key", ['store = "postgresql://127.0.0.1:{}/w"', 'address = "127.0.0.1:{}"']
)
async def test_a_world_that_may_be_in_production_gets_a_store_of_its_own(folder, key):
    append(folder.world, f"[cluster]\n{key.format(folder.port + 2)}\n")
    for gold in (1, 2):
        with folder.dev() as dev:
            async with connect(dev.url, name="ann") as ann:
                assert await ann.call("earn") == ["hello", gold]
            assert "already" in await succeeds(dev, "deploy")
            await succeeds(dev, "down")
    [store] = folder.path.glob("state/*.db")
    assert store.name.endswith(".dev.db")


@long
def test_the_viewer_shows_a_mistake_and_outwaits_a_suspended_world(folder):
    with folder.dev() as dev, chromium() as browser:
        page, opened = browser.new_page(), []
        page.on("websocket", lambda socket: opened.append(socket))
        page.goto(f"http://127.0.0.1:{dev.port}/#inspect")
        expect(page.locator("#world-name")).to_have_text("realm")
        line = edit(folder.game, '"hello"', "<b>")
        expect(page.locator("#mistake")).to_contain_text(f"game.py, line {line}")
        psutil.Process(dev.process.pid).suspend()
        page.wait_for_timeout(8500)  # four pings
        psutil.Process(dev.process.pid).resume()
        edit(folder.game, "<b>", '"mended"')
        expect(page.locator("#mistake")).to_be_hidden()
        assert [socket.is_closed() for socket in opened] == [False]


LATE_COORDINATOR = """
from cluster.coordinator.machine import Coordinator

def _on_map_late(self, answer, now, on_map=Coordinator._on_map, missed=[]):
    if self.current and len(answer.regions.covers) < len(self.current.regions.covers):
        missed.append(now)
        if now - missed[0] < 1:
            return
    on_map(self, answer, now)

Coordinator._on_map = _on_map_late
"""


@long
async def test_a_region_that_hears_of_its_retirement_before_the_coordinator_is_no_failure(folder):
    append(folder.game, LATE_COORDINATOR)
    with folder.dev() as dev:
        assert len(dev.status()["regions"]) > 1
        await succeeds(dev, "scale", "1", "--wait", "60")
        assert len(dev.status()["regions"]) == 1
        assert_undisturbed(dev)
