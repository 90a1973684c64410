"""A world in a folder, driven through the command line as its operator would."""

import asyncio
import contextlib
import fcntl
import http.client
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil
from prometheus_client.parser import text_string_to_metric_families

PATIENCE = 120
"""Seconds that any wait may take before it counts as a failure."""

WORLDSHARD = [sys.executable, "-m", "worldshard"]


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.1)
    return value


async def until(condition):
    async with asyncio.timeout(PATIENCE):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.01)


def get(address, path):
    with contextlib.closing(http.client.HTTPConnection(address, timeout=PATIENCE)) as connection:
        connection.request("GET", path)
        response = connection.getresponse()
        return response.status, response.read().decode()


def alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def is_locked(folder):
    """The test that systemd makes before it cleans a temporary folder."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    finally:
        os.close(descriptor)
    return False


class World:
    def __init__(self, folder: Path, port, *, shards, gateways=1, side=400, radius=50, npcs=0):
        self.folder = folder
        self.port = port
        self.urls = [f"ws://127.0.0.1:{port + 1 + number}" for number in range(gateways)]
        self.url = self.urls[0]
        self.file = folder / "world.toml"
        self.file.write_text(
            f'[world]\nname = "test"\ngame = "demo"\nwidth = {side}\nheight = {side}\n'
            f"[view]\nradius = {radius}\n"
            f"[cluster]\nshards = {shards}\ngateways = {gateways}\n"
            "hang_timeout = 30\nspares = 0\n"
            f"[gateway]\nport = {port + 1}\n[metrics]\nport = {port}\n[game]\nnpcs = {npcs}\n"
        )
        self.output = folder / "up.txt"
        self._foreground = []

    def edit(self, old, new):
        assert old in self.file.read_text()
        self.file.write_text(self.file.read_text().replace(old, new))

    def run(self, *arguments, check=True, **environment):
        done = subprocess.run(
            [*WORLDSHARD, *map(str, arguments)],
            cwd=self.folder,
            env=os.environ | environment,
            capture_output=True,
            text=True,
            timeout=280,
        )
        assert not check or done.returncode == 0, done.stderr + self.log()
        assert "Traceback" not in done.stderr
        return done

    def up_in_foreground(self, until_printed="is up"):
        """In a process group of its own, like a shell's job."""
        with self.output.open("w") as output:
            up = subprocess.Popen(
                [*WORLDSHARD, "up"], cwd=self.folder, stdout=output, stderr=output, process_group=0
            )
        self._foreground.append(up)
        wait_for(lambda: until_printed in self.output.read_text() or up.poll() is not None)
        assert up.poll() is None, self.output.read_text() + self.log()
        return up

    def log(self):
        path = self.folder / "state" / "world.db.log"
        return path.read_text() if path.exists() else ""

    def status(self):
        """None while the coordinator does not answer."""
        with contextlib.suppress(OSError, http.client.HTTPException):
            return json.loads(get(f"127.0.0.1:{self.port}", "/status")[1])
        return None

    def total(self, stat):
        return sum(region.get(stat, 0) for region in self.status()["regions"])

    def scrape(self):
        """Each target's samples, by its `instance` label."""
        samples = {}
        for target in json.loads(get(f"127.0.0.1:{self.port}", "/targets")[1]):
            families = text_string_to_metric_families(get(target["targets"][0], "/metrics")[1])
            samples[target["labels"]["instance"]] = [s for f in families for s in f.samples]
        return samples

    def supervisor(self):
        record = json.loads((self.folder / "state" / "world.db.run").read_text())
        return psutil.Process(record["supervisor"][0])

    def processes(self):
        supervisor = self.supervisor()
        return [supervisor, *supervisor.children(recursive=True)]

    def close(self):
        self.run("down", check=False)
        for up in self._foreground:
            up.kill()
            up.wait()
