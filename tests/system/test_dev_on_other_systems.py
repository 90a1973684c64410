"""`worldshard dev` and the commands beside it, with all hidden that macOS or Windows lacks."""

import asyncio
import json
import shutil
import subprocess
from pathlib import Path

import pytest

from benchmarks.dev_process import DevProcess, add_free_ports
from tests.platforms import pretend
from worldshard.client import connect

pytestmark = pytest.mark.long

NAME = "Zoë 龍"
"""Windows' code page has the first of these letters, and not the second."""


@pytest.mark.parametrize("system", ["win32", "darwin"])
async def test_a_day_of_development(system, tmp_path):
    worldshard, folder = pretend.command(system, "worldshard"), tmp_path / NAME
    game, world_file = folder / "game.py", folder / "world.toml"

    async def run(*arguments, cwd=folder):
        options = {"cwd": cwd, "capture_output": True, "encoding": "latin-1", "timeout": 200}
        done = await asyncio.to_thread(subprocess.run, [*worldshard, *arguments], **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    await run("new", NAME, cwd=tmp_path)
    shutil.copy(Path(__file__).with_name("edited_game.py"), game)
    port = add_free_ports(world_file)
    assert "is in order" in await run("check")

    with DevProcess(folder, port, command=worldshard) as dev:
        dev.expect("Stop it with Ctrl-C")
        token = (await run("token", NAME)).strip()
        async with connect(dev.url, token=token) as zoe:
            assert await zoe.call("earn") == ["hello", 1]
            game.write_text(game.read_text().replace("hello", "howdy"))
            await asyncio.to_thread(dev.expect, "reloaded game.py")
            assert await zoe.call("earn") == ["howdy", 2]
            assert json.loads(await run("call", str(zoe.id), "grant", "amount=5")) == 7
            assert "gold" in await run("inspect", NAME)
            assert "region" in (await run("status")).lower()
            assert "reloaded game.py" in await run("logs")
            await run("deploy")
            await run("backup", "saved.backup")
            assert await zoe.call("earn") == ["howdy", 8]
        report = json.loads(await run("bots", "--count", "3", "--seconds", "1", "--json"))
        assert report["connected"] == 3
        assert "is saved and stopped" in await run("down")
        assert dev.process.wait(60) == 0, dev.output
    assert "Traceback" not in dev.output

    await run("restore", "saved.backup", "--replace")
    with DevProcess(folder, port, command=worldshard) as dev:
        dev.expect("Stop it with Ctrl-C")
        async with connect(dev.url, token=token) as zoe:
            assert await zoe.call("earn") == ["howdy", 8]
        await run("down")

    with DevProcess(folder, port, "--fresh", command=worldshard) as dev:
        dev.expect("Stop it with Ctrl-C")
        await run("down")
        assert dev.process.wait(60) == 0, dev.output
    assert not (folder / "state" / "world.db.code").exists()
