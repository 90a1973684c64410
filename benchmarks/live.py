"""A world of real processes in a temporary folder, driven as its operator would."""

import json
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from random import SystemRandom
from typing import Any, TypeVar

import psutil

T = TypeVar("T")

Status = dict[str, Any]


def free_ports(count: int) -> int:
    """The first of some consecutive ports, below the range that the kernel hands out."""
    for _ in range(100):
        first = SystemRandom().randrange(15_000, 30_000)
        with ExitStack() as probes, suppress(OSError):
            for port in range(first, first + count):
                probes.enter_context(socket.socket()).bind(("127.0.0.1", port))
            return first
    raise RuntimeError(f"found no {count} free ports in a row")


class LiveWorld:
    def __init__(self, folder: Path, tables: dict[str, dict[str, Any]]) -> None:
        self.folder = folder
        self.port = free_ports(1 + tables.get("cluster", {}).get("gateways", 1))
        tables["metrics"] = {"port": self.port}
        tables["gateway"] = {"port": self.port + 1, **tables.get("gateway", {})}
        lines = [
            line
            for table, keys in tables.items()
            for line in (f"[{table}]", *(f"{key} = {json.dumps(v)}" for key, v in keys.items()))
        ]
        (folder / "world.toml").write_text("\n".join(lines))

    def run(self, *arguments: object) -> str:
        command = [sys.executable, "-m", "worldshard", *map(str, arguments)]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True)
        if done.returncode:
            logs = (log.read_text()[-4000:] for log in self.folder.glob("state/*.log"))
            raise RuntimeError("".join([done.stderr, *logs]))
        return done.stdout

    def start(self) -> None:
        began = time.monotonic()
        self.run("up", "--detach")
        with closing(HTTPConnection("127.0.0.1", self.port + 1, timeout=10)) as gateway:
            gateway.request("GET", "/healthz")
            assert gateway.getresponse().status == 200
        self.start_seconds = time.monotonic() - began

    def wait_for(self, condition: Callable[[Status], T], seconds: float = 180) -> T:
        """Poll the world's status until `condition` returns a true value, and return that value."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            with suppress(OSError, HTTPException):
                connection = HTTPConnection("127.0.0.1", self.port, timeout=1)
                connection.request("GET", "/status")
                if found := condition(json.load(connection.getresponse())):
                    return found
            time.sleep(0.1)
        raise TimeoutError("the world's status never met the condition")

    def status(self) -> Status:
        return self.wait_for(lambda status: status)

    def processes(self) -> list[psutil.Process]:
        """Every process of the world, including Ray's own."""
        record = json.loads(next(self.folder.glob("state/*.run")).read_text())
        supervisor = psutil.Process(record["supervisor"][0])
        return [supervisor, *supervisor.children(recursive=True)]

    def names(self) -> dict[int, str]:
        """Each member's name, such as "region-0", by its process id."""
        status = self.status()
        return {
            **{writer["pid"]: "store" for writer in status["writers"]},
            status["coordinator"]["pid"]: "coordinator",
        } | {
            member["pid"]: f"{role}-{member['id']}"
            for role in ("region", "gateway")
            for member in status[f"{role}s"]
        }

    def restarts(self) -> int:
        status = self.status()
        members = (*status["regions"], *status["gateways"], *status["writers"])
        return sum(member["restarts"] for member in members)

    def check_undisturbed(self, names: dict[int, str]) -> None:
        """Exit if the world's processes have changed since `names` was taken."""
        if self.restarts() or self.names() != names:
            raise SystemExit(
                "A process of the world was replaced, added or removed during the run, so its "
                "figures would be wrong. Run it again when the machine is less busy."
            )

    @property
    def urls(self) -> list[str]:
        return [gateway["url"] for gateway in self.status()["gateways"]]


@contextmanager
def live_world(**tables: dict[str, Any]) -> Iterator[LiveWorld]:
    with tempfile.TemporaryDirectory() as folder:
        world = LiveWorld(Path(folder), tables)
        try:
            world.start()
            yield world
        finally:
            with suppress(RuntimeError):
                world.run("down")
