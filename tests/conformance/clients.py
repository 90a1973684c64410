"""The clients under test. To add one, write its driver and give it a row in `CLIENTS`."""

import os
import subprocess
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from tests.conformance.values import as_in_javascript
from tests.gateway.csharp import dotnet
from tests.needs import lack, need

DRIVERS = Path(__file__).with_name("drivers")


class ClientKind(NamedTuple):
    name: str
    transports: list[str]
    """Of "ws" and "tcp". Each is tried with TLS too."""
    prepare: Callable[[], tuple[list, Mapping[str, str]]]
    """Builds the driver and returns its command and its environment, or skips."""
    form: Callable = lambda value: value
    """What becomes of a game's value in this client's language."""


def python_driver():
    return [sys.executable, "-m", "tests.conformance.drivers.driver"], os.environ


def javascript_driver():
    node = need("node")
    known = subprocess.run([node, "--help"], capture_output=True, text=True).stdout
    flags = [flag for flag in ["--experimental-websocket"] if flag in known]
    has_one = [node, *flags, "-e", "globalThis.WebSocket ?? require('ws')"]
    if subprocess.run(has_one, capture_output=True).returncode:
        lack("a WebSocket in Node: version 20.10 or later, or the package ws")
    return [node, *flags, DRIVERS / "driver.mjs"], os.environ


def csharp_driver():
    return dotnet.command(dotnet.build([DRIVERS / "Driver.cs"])), dotnet.environment()


CLIENTS = [
    ClientKind("python", ["ws", "tcp"], python_driver),
    ClientKind("javascript", ["ws"], javascript_driver, as_in_javascript),
    ClientKind("csharp", ["ws", "tcp"], csharp_driver),
]
