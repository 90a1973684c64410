"""`worldshard up`: shows the start, then the log, and turns a signal into an orderly stop."""

import http.client
import signal
import time
from contextlib import closing
from typing import Any

from cluster.cli.terminal import Activity, say
from cluster.config import WorldConfig
from cluster.launch.channel import Answer, Progress
from cluster.launch.existing_ray.deploy import deploy
from cluster.launch.preflight import claim
from cluster.launch.private_ray.launcher import Launcher
from cluster.launch.processes import STOP_SIGNALS
from cluster.logs.reading import LogTail
from cluster.run.files import RunFiles


def run_world(world: WorldConfig, detach: bool) -> None:
    """Raises `KeyboardInterrupt` if the world was stopped before it had started."""
    began = time.monotonic()
    # Under nohup a hang-up is ignored, and must stay so.
    caught = [
        n for n in STOP_SIGNALS if n != signal.SIGHUP or signal.getsignal(n) != signal.SIG_IGN
    ]
    signals: list[int] = []
    for number in caught:
        signal.signal(number, signal.default_int_handler)
    if address := world.ray_address():
        with closing(Activity()) as activity:
            status, log = deploy(world, address, activity.show)
            _await_gateways(world, status)
        _announce(world, status, time.monotonic() - began, f"{log}, and one on each other node")
        say(f"It runs on the Ray cluster until {world.command('down')}.")
        return
    log = str(RunFiles(world).log)
    with closing(Activity()) as activity:
        activity.show("checking the world")
        with claim(world) as lock:
            for number in caught:
                signal.signal(number, lambda number, _: signals.append(number))
            launcher = Launcher(world, lock, detach)
        with closing(launcher.channel):
            tail = LogTail(RunFiles(world).log)
            started = stopping = False
            message = None
            while launcher.channel.open:
                if signals and not stopping:
                    stopping = True
                    activity.show("stopping")
                    launcher.supervisor.terminate()
                for message in launcher.channel.receive(0.1):
                    if isinstance(message, Progress):
                        activity.show(message.step, message.detail)
                    elif isinstance(message, Answer) and not stopping:
                        started = True
                        _await_gateways(world, message.value)
                        activity.close()
                        _announce(world, message.value, time.monotonic() - began, log)
                        say(f"Stop it with {world.command('down') if detach else 'Ctrl-C'}.")
                        if detach:
                            return
                if started:
                    for line in tail.new_lines():
                        say(line.expandtabs(), stderr=True)
            launcher.finish(message)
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


def _announce(world: WorldConfig, status: dict[str, Any], seconds: float, log: str) -> None:
    layout, regions = world.file.cluster, len(status["regions"])
    plural = "" if regions == 1 else "s"
    say(f"World {world.name!r} is up on {regions} shard{plural} after {seconds:.1f} s.")
    if regions != layout.shards:
        say(f"It keeps its stored map: cluster.shards = {layout.shards} is for a new world.")
    if (gateways := len(status["gateways"])) != layout.gateways:
        say(f"It keeps the {gateways} gateways of the last `scale --gateways`.")
    urls = list(dict.fromkeys(gateway["url"] for gateway in status["gateways"]))
    for url in urls:
        say(f"  clients  {url}")
    if world.file.gateway.viewer:
        say(f"  viewer   http{urls[0].removeprefix('ws')}/")
    say(f"  metrics  {status['metrics']}/targets")
    say(f"  store    {world.store}")
    say(f"  log      {log}")
