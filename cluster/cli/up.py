"""`worldshard up`: shows the start, then the log, and turns a signal into an orderly stop."""

import http.client
import signal
import sys
import time
from contextlib import closing
from typing import Any

from cluster.cli.terminal import Activity, say
from cluster.cli.world_summary import announce
from cluster.config import WorldConfig
from cluster.config.auth_keys import key_warnings
from cluster.errors import UserError
from cluster.launch.channel import Answer, Failed, Progress, Stopped, start_child
from cluster.launch.existing_ray.lifecycle import start_on_cluster
from cluster.launch.preflight import claim
from cluster.logs.reading import new_lines
from cluster.logs.writing import open_log
from cluster.operating_system.signals import heeded_stop_signals, stop_signals_blocked
from cluster.run.files import RunFiles

_SUPERVISOR = ["cluster.launch.private_ray.supervisor"]


def run_world(world: WorldConfig, detach: bool) -> None:
    """Raises `KeyboardInterrupt` if the world was stopped before it had started."""
    if sys.platform == "win32":
        raise UserError(
            f"`up` runs on Ray, which needs Linux; on Windows, use {world.command('dev')}"
        )
    began = time.monotonic()
    for warning in key_warnings(world):
        say(warning, stderr=True)
    caught = heeded_stop_signals()
    for number in caught:
        signal.signal(number, signal.default_int_handler)
    with closing(Activity()) as activity:
        if (address := world.ray_address()) is None:
            _run_privately(world, detach, caught, activity, began)
            return
        status, log = start_on_cluster(world, address, activity.show)
        _await_gateways(world, status)
    announce(world, status, began, f"{log}, and one on each other node")
    say(f"It runs on the Ray cluster until {world.command('down')}.")


def _run_privately(
    world: WorldConfig, detach: bool, caught: list[signal.Signals], activity: Activity, began: float
) -> None:
    """Start a supervisor, and follow it until it ends or, with `detach`, until the world is up."""
    files, signals = RunFiles(world), []
    activity.show("checking the world")
    with claim(world) as lock, open(open_log(files.log), "ab") as log:
        for number in caught:
            signal.signal(number, lambda number, _: signals.append(number))
        with stop_signals_blocked():  # the supervisor lifts that once it can stop in order
            supervisor, channel = start_child(
                _SUPERVISOR, world, detach, log.fileno(), lock.fileno()
            )
    started = stopping = False
    outcome, position = None, (0, 0)
    with channel.connection:  # closing it stops the world, unless that is detached and up
        while channel.open:
            if signals and not stopping:
                stopping = True
                activity.show("stopping")
                supervisor.terminate()
            match message := channel.receive(0.1):
                case Progress(step, detail, fraction):
                    activity.show(step, detail, fraction)
                case Answer(status) if not stopping:
                    started = True
                    _await_gateways(world, status)
                    activity.close()
                    announce(world, status, began, str(files.log))
                    say(f"Stop it with {world.command('down') if detach else 'Ctrl-C'}.")
                    if detach:
                        return
                case Failed() | Stopped():
                    outcome = message
            if started:
                lines, position = new_lines(files.log, position)
                for line in lines:
                    say(line.expandtabs(), stderr=True)
    supervisor.wait()
    if (run := files.read()) and run.scratch is not None:
        files.clear_if_stopped(timeout=1.0)
    activity.close()
    if outcome is None:
        raise UserError(
            "the world's supervisor died, and the world with it; "
            f"the store keeps what was committed; see {files.log}"
        )
    if isinstance(outcome, Failed):
        raise UserError(outcome.reason)
    if not started:
        raise KeyboardInterrupt
    say(f"World {world.name!r} is saved and stopped.")


def _await_gateways(world: WorldConfig, status: dict[str, Any]) -> None:
    """Gateways learn of the start just after the coordinator, and a script may connect at once."""
    deadline = time.monotonic() + 5
    for gateway in status["gateways"]:
        host = world.gateway_authority(gateway["id"], gateway["node"])
        while not _healthy(host) and time.monotonic() < deadline:
            time.sleep(0.02)


def _healthy(host: str) -> bool:
    """A gateway with TLS also answers this request over plain HTTP."""
    try:
        with closing(http.client.HTTPConnection(host, timeout=1)) as connection:
            connection.request("GET", "/healthz")
            return connection.getresponse().status == 200
    except (OSError, http.client.HTTPException):
        return False
