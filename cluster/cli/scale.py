"""`worldshard scale` and `worldshard drain`: ask for a change, and follow it to its end."""

import time
from contextlib import closing
from typing import Any

from cluster.cli.terminal import Activity, say
from cluster.config import WorldConfig
from cluster.coordinator.messages import COULD_NOT_START
from cluster.errors import UsageError, UserError
from cluster.launch.control import fetch_status, send_command

_NO_ANSWER_SECONDS = 60.0
"""How long the status may be unavailable, which is enough to replace a coordinator."""


def scale(world: WorldConfig, shards: int | None, gateways: int | None, wait: float) -> None:
    if shards is None and gateways is None:
        raise UsageError("give a number of shards, or --gateways N, or both")
    wanted = {"shards": shards, "gateways": gateways}
    before = send_command(world, {"command": "scale", **wanted})
    undo_command = {name: before[name] for name, count in wanted.items() if count is not None}
    status = _await_change(world, wait, {"command": "scale", **undo_command})
    reached = {"shards": len(status["regions"]), "gateways": len(status["gateways"])}
    counts = " and ".join(f"{n} {name[:-1] if n == 1 else name}" for name, n in reached.items())
    if any(wanted[name] not in (None, count) for name, count in reached.items()):
        raise UserError(
            f"world {world.name!r} runs on {counts}, because its goal was changed meanwhile, or "
            "was lost with the store's last commits; see the log, and scale it again"
        )
    say(f"World {world.name!r} runs on {counts}.")


def drain(world: WorldConfig, node: str, undo: bool, wait: float) -> None:
    node_id = send_command(world, {"command": "drain", "node": node, "undo": undo})["node_id"]
    if undo:
        say(f"Node {node} takes processes again.")
        return
    status = _await_change(world, wait, {"command": "drain", "node": node_id, "undo": True})
    say(f"Node {node} has no region or gateway of world {world.name!r}, and gets none.")
    for service in ("store", "coordinator"):
        if status[service]["node_id"] == node_id:
            say(f"The {service} stays there.")


def _await_change(world: WorldConfig, wait: float, undo_command: dict[str, Any]) -> dict[str, Any]:
    heard_at = had_room_at = time.monotonic()
    with closing(Activity()) as activity:
        while True:
            try:
                status = fetch_status(world)
            except UserError:
                if time.monotonic() - heard_at > _NO_ANSWER_SECONDS:
                    raise
                time.sleep(0.5)
                continue
            heard_at = time.monotonic()
            if status["changing"] is None:
                return status
            had_room_at = had_room_at if status["shortage"] else heard_at
            problem = status["shortage"] if heard_at - had_room_at >= wait else _failure(status)
            if problem:
                send_command(world, undo_command)
                raise UserError(f"{problem}; the world carries on as it was")
            step, _, detail = status["changing"].partition(": ")
            activity.show("waiting for room" if status["shortage"] else step, detail)
            time.sleep(0.1)


def _failure(status: dict[str, Any]) -> str | None:
    for gateway in status["gateways"]:
        failure = gateway["last_failure"] or ""
        if gateway["state"] != "running" and failure.startswith(COULD_NOT_START):
            return str(failure.removeprefix(COULD_NOT_START))
    return None
