"""Installs the Colyseus side of the comparison, runs it, and checks what its clients saw."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil

SOURCE = Path(__file__).parent
OLDEST_NODE = 22
TOLERANCE = 0.002
"""How far from the server's position a client's may be, after rounding to float32."""


class Script(NamedTuple):
    process: psutil.Popen
    read: Callable[[], Any]
    """Waits for the next line of JSON that the script prints."""


def node_version() -> str:
    """Exits unless Colyseus can be installed and run."""
    needs = f"This benchmark needs Node.js {OLDEST_NODE} or later, with npm"
    for program in "node", "npm":
        if not shutil.which(program):
            sys.exit(f"{needs}, and `{program}` is not on the PATH.")
    version = subprocess.check_output(["node", "--version"], text=True).strip().removeprefix("v")
    if int(version.split(".")[0]) < OLDEST_NODE:
        sys.exit(f"{needs}, and the `node` on the PATH is {version}.")
    return version


def colyseus_version() -> str:
    return json.loads((SOURCE / "package.json").read_bytes())["dependencies"]["@colyseus/core"]


@contextmanager
def installed() -> Iterator[Path]:
    """A temporary folder with the scripts and their packages."""
    with tempfile.TemporaryDirectory() as folder:
        for file in SOURCE / "package.json", *SOURCE.glob("*.js"):
            shutil.copy(file, folder)
        options = "--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier"
        done = subprocess.run(
            ["npm", "install", *options], cwd=folder, capture_output=True, text=True
        )
        if done.returncode:
            sys.exit(f"npm could not install Colyseus:\n{done.stderr}")
        yield Path(folder)


@contextmanager
def running(script: Path, settings: dict[str, Any], most_seconds: float) -> Iterator[Script]:
    # The flag has the SDK use the `ws` package. The environment is bare, since Colyseus takes
    # COLYSEUS_CLOUD and others as orders to listen or connect elsewhere.
    command = ["node", "--no-experimental-websocket", script, json.dumps(settings)]
    environment = {"PATH": os.environ["PATH"], "NODE_ENV": "production"}
    pipe = subprocess.PIPE
    with psutil.Popen(command, env=environment, stdin=pipe, stdout=pipe, text=True) as process:

        def read() -> Any:
            if not (line := process.stdout.readline()):
                sys.exit(f"{script.name} failed, or did not finish in {most_seconds:g} s.")
            return json.loads(line)

        deadline = threading.Timer(most_seconds, process.kill)
        deadline.start()
        try:
            yield Script(process, read)
        finally:
            deadline.cancel()
            process.kill()


def check_views(
    positions: dict[str, list[float]], views: dict[str, dict[str, list[float]]], radius: float
) -> None:
    """Exits unless each client knows just the players in its square, and where they are."""
    names, places = np.array(list(positions)), np.array(list(positions.values()))
    for client, view in views.items():
        inside = np.abs(places - positions[client]).max(axis=1) <= radius
        if wrong := view.keys() ^ names[inside].tolist():
            sys.exit(f"The Colyseus client {client} lacks, or should not see, {sorted(wrong)}.")
        for name, place in view.items():
            if not np.allclose(place, positions[name], rtol=0, atol=TOLERANCE):
                sys.exit(
                    f"The Colyseus client {client} has {name} at {place}, not {positions[name]}."
                )
