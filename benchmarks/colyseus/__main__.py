"""Runs the same game on worldshard and on Colyseus: `python -m benchmarks.colyseus`.

The game is that of `python -m benchmarks.players --turning`. Colyseus plays it in two ways: sending
`positions` on each tick, or only `legs` on each turn, as worldshard does. Each server is given more
clients until it drops below 20 Hz. This prints the table of docs/reference/colyseus.md.
"""

import argparse
import json
import math
import sys
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import psutil
import uvloop

from benchmarks.colyseus import node
from benchmarks.live import free_ports
from benchmarks.players import SETTLING_SECONDS, TICK_MS, Reading, play, players_world
from benchmarks.workloads import AREA_EACH, RADIUS, STEP
from gateway.bots import BotReport
from gateway.bots.report import percentile
from gateway.bots.routes import TURN_SECONDS, spread
from gateway.server.quotas import raise_file_limit

SERVERS = {
    "worldshard": "worldshard",
    "legs": "Colyseus, legs",
    "positions": "Colyseus, positions",
}
COLUMNS = (
    "clients",
    "server",
    "updates a second",
    "command to update, p99 ms",
    "server CPU, µs a client-second",
    "kB a client-second",
    "server MB",
    "start, s",
    "clients' CPU, µs a client-second",
)
CLIENTS = [500, 1000, 1500, 2000, 3000, 4000]
LEAST_UPDATES = 19.5
"""A little under 20, because an interval timer of Node.js loses some time on every tick."""
MOST_LATENCY_MS = 3 * TICK_MS


class Run(NamedTuple):
    before: Reading
    after: Reading
    megabytes: float
    start_seconds: float


def megabytes(processes: list[psutil.Process]) -> float:
    """The proportional set size, which counts a page that processes share only once."""
    return sum(process.memory_full_info().pss for process in processes) / 1e6


def run_worldshard(clients: int, seconds: float) -> Run:
    with players_world(clients) as world:
        before, after = uvloop.run(play(world, clients, seconds))
        return Run(before, after, megabytes(world.processes()), world.start_seconds)


def run_colyseus(folder: Path, sync: str, clients: int, seconds: float, decode_every: int) -> Run:
    side, most_seconds = math.sqrt(AREA_EACH * clients), seconds + 120
    settings = {
        "port": free_ports(1),
        "sync": sync,
        "clients": clients,
        "side": side,
        "radius": RADIUS,
        "step": STEP,
        "tickMs": TICK_MS,
        "turnSeconds": TURN_SECONDS,
        "settlingSeconds": SETTLING_SECONDS,
        "seconds": seconds,
        "decodeEvery": decode_every,
    }
    began = time.monotonic()
    with node.running(folder / "server.js", settings, most_seconds) as server:
        server.read()
        start_seconds = time.monotonic() - began
        with node.running(folder / "clients.js", settings, most_seconds) as bots:
            print(json.dumps(spread(clients, side, side, 0)), file=bots.process.stdin, flush=True)
            before, after = (read_colyseus(server, bots, clients) for _ in range(2))
            memory = megabytes([server.process])
            node.check_views(**bots.read(), radius=RADIUS)
    return Run(before, after, memory, start_seconds)


def read_colyseus(server: node.Script, bots: node.Script, clients: int) -> Reading:
    totals = bots.read()
    latencies = Counter({int(ms): count for ms, count in totals.pop("latencies").items()})
    report = BotReport(**totals, latencies=latencies, client_seconds=clients * totals["seconds"])
    scripts = {"server": server, "bots": bots}
    cpu = Counter({name: sum(each.process.cpu_times()[:2]) for name, each in scripts.items()})
    return Reading(report, cpu)


def show_row(clients: int, server: str, run: Run) -> bool:
    """Return whether the server held 20 Hz for everyone. A missed target is in bold."""
    before, after, cpu = run.before.report, run.after.report, run.after.cpu - run.before.cpu
    played = after.client_seconds - before.client_seconds
    updates = round((after.frames - before.frames) / played, 1)
    latency = percentile(after.latencies - before.latencies, 99) or math.inf
    slow, late = updates < LEAST_UPDATES, latency > MOST_LATENCY_MS
    print_cells(
        f"{clients:,}",
        SERVERS[server] + (f" (**{after.errors:,} errors**)" if after.errors else ""),
        f"**{updates:.1f}**" if slow else f"{updates:.1f}",
        f"**{latency:,}**" if late else f"{latency:,}",
        f"{1e6 * (cpu.total() - cpu['bots']) / played:,.0f}",
        f"{(after.bytes - before.bytes) / played / 1000:.1f}",
        f"{run.megabytes:,.0f}",
        f"{run.start_seconds:.1f}",
        f"{1e6 * cpu['bots'] / played:,.0f}",
    )
    for reason, count in after.error_reasons.items():
        print(f"{count:,} times: {reason}", file=sys.stderr)
    return not (slow or after.errors)


def print_cells(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, nargs="+", default=CLIENTS)
    parser.add_argument("--servers", nargs="+", choices=SERVERS, default=list(SERVERS))
    parser.add_argument("--seconds", type=float, default=10.0)
    parser.add_argument(
        "--decode-every",
        type=int,
        default=10,
        metavar="N",
        help="one Colyseus client in N decodes its updates, and is timed and checked",
    )
    flags = parser.parse_args()
    if min(*flags.clients, flags.seconds, flags.decode_every) < 1:
        parser.error("--clients, --seconds and --decode-every must be at least 1")
    raise_file_limit(2 * max(flags.clients))
    servers = list(flags.servers)
    with ExitStack() as stack:
        if set(servers) != {"worldshard"}:
            print(f"Colyseus {node.colyseus_version()} on Node.js {node.node_version()}\n")
            folder = stack.enter_context(node.installed())
        print_cells(*COLUMNS)
        print_cells(*["---"] * len(COLUMNS))
        for clients in sorted(flags.clients):
            for server in tuple(servers):
                if server == "worldshard":
                    run = run_worldshard(clients, flags.seconds)
                else:
                    run = run_colyseus(folder, server, clients, flags.seconds, flags.decode_every)
                if not show_row(clients, server, run):
                    servers.remove(server)


if __name__ == "__main__":
    main()
