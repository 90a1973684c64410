"""The arena example under `worldshard dev`, and players that reach it through a delaying proxy."""

import asyncio
import math
import random
import shutil
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from playwright.async_api import Page, async_playwright

from benchmarks.delaying_proxy import DelayingProxy
from benchmarks.dev_process import DevProcess, add_free_ports
from worldshard.client import Client, connect

Point = tuple[float, float]

EXAMPLE = Path(__file__).parents[1] / "examples" / "arena"
PROBE = Path(__file__).with_name("arena_probe.js").read_text()
PATIENCE_MS = 120_000
CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@contextmanager
def running_arena(folder: Path, movement: str = "") -> Iterator[DevProcess]:
    """It has no bots, deaths or reloading. `movement` is added to that table of the world file."""
    skipped = shutil.ignore_patterns("state", "__pycache__")
    shutil.copytree(EXAMPLE, folder, ignore=skipped, dirs_exist_ok=True)
    file = folder / "world.toml"
    text = file.read_text().replace('[gateway]\npages = "web"\n', "")
    text = text.replace("bots = 6", "bots = 0\nhealth = 1_000_000\nreload_seconds = 0")
    file.write_text(text.replace("[movement]", f"[movement]\n{movement}"))
    port = add_free_ports(file)
    file.write_text(file.read_text().replace("[gateway]", '[gateway]\npages = "web"'))
    with DevProcess(folder, port) as dev:
        dev.expect(f"play     http://127.0.0.1:{port}/play/", seconds=600)
        yield dev


async def save(dev: DevProcess) -> None:
    """Change the game's file, and wait until the world runs it."""
    game = dev.folder / "arena.py"
    game.write_text(f"{game.read_text()}\n# saved\n")
    await asyncio.to_thread(dev.expect, "reloaded")


class Shot(NamedTuple):
    start: Point
    aim: Point
    hit: int | None


class BrowserPlayer:
    """Plays the example's page with the browser's own key and mouse events."""

    def __init__(self, page: Page, proxy: DelayingProxy) -> None:
        self.page, self._proxy = page, proxy
        self.errors: list[object] = []
        page.on("pageerror", lambda error: self.errors.append(error))

    async def join(self, name: str, at: Point) -> None:
        await self.page.goto(f"http://{self._proxy.address}/play/?name={name}&at={at[0]},{at[1]}")
        await self.page.evaluate(PROBE)

    @asynccontextmanager
    async def holding(self, keys: Sequence[str]) -> AsyncIterator[None]:
        for key in keys:
            await self.page.keyboard.down(key)
        yield
        for key in keys:
            await self.page.keyboard.up(key)

    async def hold(self, keys: str, seconds: float) -> None:
        async with self.holding(keys):
            await asyncio.sleep(seconds)

    async def until(self, condition: str) -> None:
        await self.page.wait_for_function(condition, polling=20)

    async def come_to_rest(self) -> None:
        """Wait until the player is drawn where the server says that it stands."""
        await self.until("""() => {
          const [[x, y], { position, velocity }] = [probe.own(), probe.client.me];
          return Math.hypot(x - position[0], y - position[1], ...velocity) < 0.01;
        }""")

    async def shoot_at(self, target: int, count: int) -> list[Shot]:
        """Click on the middle of the target as it is drawn."""
        devtools = await self.page.context.new_cdp_session(self.page)
        for _ in range(count):
            x, y = await self.page.evaluate("(id) => probe.holdPicture(id)", target)
            for kind in ("mousePressed", "mouseReleased"):
                click = {"type": kind, "x": x, "y": y, "button": "left", "clickCount": 1}
                await devtools.send("Input.dispatchMouseEvent", click)
            await asyncio.sleep(0.05)
        return [Shot(*shot) for shot in await self.take("shots")]

    async def take(self, record: str) -> list[Any]:
        """Return and empty one of the probe's lists."""
        taken: list[Any] = await self.page.evaluate(f"Promise.all(probe.{record}.splice(0))")
        return taken


@asynccontextmanager
async def browser_player(chromium: str, proxy: DelayingProxy) -> AsyncIterator[BrowserPlayer]:
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)
        page = await browser.new_page(viewport={"width": 720, "height": 540})
        page.set_default_timeout(PATIENCE_MS)
        yield BrowserPlayer(page, proxy)
        await browser.close()


class Strafer(NamedTuple):
    client: Client
    corrections: list[float]


@asynccontextmanager
async def strafing(
    proxy: DelayingProxy, name: str, start: Point, end: Point
) -> AsyncIterator[Strafer]:
    """A Python client that runs to and fro between two points, and often turns round early."""
    rng, length = random.Random(name), math.dist(start, end)
    dx, dy = (end[0] - start[0]) / length, (end[1] - start[1]) / length

    async def run(client: Client, corrections: list[float]) -> None:
        way = 1
        async for _ in client:
            corrections.append(client.correction)
            x, y = client.predicted_position
            along = (x - start[0]) * dx + (y - start[1]) * dy
            way = 1 if along < 1 else -1 if along > length - 1 else way
            way *= -1 if 1 < along < length - 1 and rng.random() < 0.07 else 1
            client.steer(way * dx, way * dy)

    async with connect(f"ws://{proxy.address}", name=name, options={"at": start}) as client:
        strafer = Strafer(client, [])
        running = asyncio.create_task(run(*strafer))
        try:
            yield strafer
        finally:
            running.cancel()


def is_behind_wall(shot: Shot) -> bool:
    """For a shot from above the wall whose top edge runs from (68, 28) to (92, 28)."""
    (x, y), (aim_x, aim_y) = shot.start, shot.aim
    return 68 < x + (aim_x - x) * (28 - y) / (aim_y - y) < 92
