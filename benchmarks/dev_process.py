"""Runs `worldshard dev` in a folder, with its terminal on pipes."""

import json
import subprocess
import sys
import threading
import time
import urllib.request
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from benchmarks.live import free_ports

WORLDSHARD = sys.executable, "-P", "-m", "worldshard"


def add_free_ports(world_file: Path) -> int:
    """Return the gateway's. The metrics have the next, and the one after that is free too."""
    port, text = free_ports(3), world_file.read_text().replace("[gateway]\nport = 7777\n", "")
    world_file.write_text(f"{text}\n[gateway]\nport = {port}\n[metrics]\nport = {port + 1}\n")
    return port


class DevProcess:
    def __init__(
        self, folder: Path, port: int, *flags: str, command: Sequence[str] = WORLDSHARD
    ) -> None:
        self.folder, self.port, self.url = folder, port, f"ws://127.0.0.1:{port}"
        self.output = ""
        """All of stdout and stderr so far."""
        self._read_to = 0
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(
            [*command, "dev", *flags], cwd=folder, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT
        )
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self.process:
            self.process.kill()
            self._reader.join()

    def expect(self, text: str, seconds: float = 120) -> None:
        """Wait until it is printed, after what the last call found."""
        deadline = time.monotonic() + seconds
        while True:
            goes_on = self._reader.is_alive() and time.monotonic() < deadline
            if (found := self.output.find(text, self._read_to)) >= 0:
                self._read_to = found + len(text)
                return
            if not goes_on:
                raise TimeoutError(f"{text!r} is not at the end of:\n{self.output}")
            time.sleep(0.005)

    def type(self, line: str) -> None:
        assert self.process.stdin is not None
        self.process.stdin.write(f"{line}\n".encode())
        self.process.stdin.flush()

    def run(self, *arguments: object) -> subprocess.CompletedProcess[str]:
        """Another command, in the same folder."""
        command = [*WORLDSHARD, *map(str, arguments)]
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True, timeout=90)

    def status(self) -> Any:
        with urllib.request.urlopen(f"http://127.0.0.1:{self.port + 1}/status") as answer:
            return json.load(answer)

    def _read(self) -> None:
        stream: Any = self.process.stdout
        while data := stream.read1():
            self.output += data.decode(errors="replace")
