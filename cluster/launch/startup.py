"""Waits for a world to start, and reports its progress or why it cannot start."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from cluster.coordinator.messages import COULD_NOT_START
from cluster.errors import UserError
from cluster.launch.channel import Channel, Progress

START_SECONDS = 300.0
"""The time allowed from creating the actors to the first tick of every region."""

_CRASHES_WHILE_STARTING = 6
"""This is enough for game code that causes the crashes to be set aside."""


def await_start(
    ask: Callable[[], dict[str, Any] | None], pause: Callable[[], None], channel: Channel, log: Path
) -> dict[str, Any]:
    """Return the started world's status. `pause` raises if the start is to be given up."""
    deadline, status = time.monotonic() + START_SECONDS, None
    while time.monotonic() < deadline:
        pause()
        if status := ask() or status:
            if status["started"]:
                return status
            channel.send(progress_of(status, log))
    advice = (status and status["shortage"]) or f"see {log}"
    raise UserError(f"the world did not start in {START_SECONDS:g} s; {advice}")


def progress_of(status: dict[str, Any], log: Path) -> Progress:
    """Raise if the world cannot start."""
    members = [status["store"], *status["regions"], *status["gateways"]]
    for member in members:
        if member["last_failure"] and member["last_failure"].startswith(COULD_NOT_START):
            raise UserError(member["last_failure"].removeprefix(COULD_NOT_START))
        if member["restarts"] >= _CRASHES_WHILE_STARTING:
            raise UserError(f"an actor keeps crashing as it starts; see {log}")
    if shortage := status["shortage"]:
        return Progress("waiting for room", shortage)
    ready = sum(member["state"] == "running" for member in members)
    return Progress("starting actors", f"{ready} of {len(members)} ready")
