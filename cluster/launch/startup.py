"""Reads a starting world's status: how far it has got, or why it never will."""

from pathlib import Path
from typing import Any

from cluster.coordinator.messages import COULD_NOT_START
from cluster.errors import UserError
from cluster.launch.channel import Progress

START_SECONDS = 300.0
"""From creating the actors to the first tick of every region."""

_CRASHES_WHILE_STARTING = 6
"""Enough for whatever causes them to be set aside."""


def progress_of(status: dict[str, Any], log: Path) -> Progress:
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


def too_slow(status: dict[str, Any] | None, log: Path) -> UserError:
    advice = (status and status["shortage"]) or f"see {log}"
    return UserError(f"the world did not start in {START_SECONDS:g} s; {advice}")
