"""`worldshard status --watch`: shows the status repeatedly, with the rates of its counters."""

import contextlib
import json
import time
from collections.abc import Iterator
from typing import Any

from rich.console import Group, RenderableType
from rich.live import Live
from rich.table import Table
from rich.text import Text

from cluster.cli.status import fill_table, headline, remarks
from cluster.cli.terminal import console
from cluster.config import WorldConfig
from cluster.errors import UserError, printable
from cluster.launch.control import fetch_status

RATE_SECONDS = 5.0
"""Counts come with heartbeats, so a rate over less time would be noisy."""

_REGION_RATES = {"ticks": "ticks", "skips": "skipped_ticks", "misses": "missed_deadlines"}
_REGION_TOTALS = {"errors": "handler_errors", "restarts": "restarts"}
_GATEWAY_RATES = {name: name for name in ("inputs", "frames", "bytes", "dropped", "refusals")}
_ALARMING = {"skips/s", "misses/s", "errors", "restarts", "dropped/s", "refusals/s"}
_BUSY_LOAD = 0.6


def watch(world: WorldConfig, interval: float, as_json: bool) -> None:
    """Run until Ctrl-C, even through a coordinator's replacement or a restart of the world."""
    terminal = console()
    with contextlib.suppress(KeyboardInterrupt):
        if as_json:
            for seen in _samples(world, interval):
                value = {"refusal": str(seen)} if isinstance(seen, UserError) else seen
                print(json.dumps(value), flush=True)
        elif terminal.is_interactive:
            with Live(console=terminal, auto_refresh=False, screen=True) as live:
                for screen in _screens(world, interval):
                    live.update(screen, refresh=True)
        else:
            for screen in _screens(world, interval):
                terminal.print(screen, "")


def render(status: dict[str, Any], before: dict[str, Any], seconds: float) -> RenderableType:
    """The rates are over the `seconds` that have passed since the status `before`."""

    def rates(kind: str, member: dict[str, Any], stats: dict[str, str]) -> dict[str, object]:
        same = (m for m in before[kind] if m["pid"] == member["pid"])
        old: dict[str, Any] = next(same, {})
        return {
            f"{header}/s": round((member[stat] - old[stat]) / seconds, 1)
            if seconds and stat in old and stat in member
            else None
            for header, stat in stats.items()
        }

    regions = [
        {"region": region["id"]}
        | {key: region.get(key) for key in ("state", "node", "load", "entities", "players")}
        | rates("regions", region, _REGION_RATES)
        | {header: region.get(stat) for header, stat in _REGION_TOTALS.items()}
        for region in status["regions"]
    ]
    gateways = [
        {"gateway": gateway["id"]}
        | {key: gateway[key] for key in ("state", "node", "clients")}
        | rates("gateways", gateway, _GATEWAY_RATES)
        | {"restarts": gateway["restarts"]}
        for gateway in status["gateways"]
    ]
    store = status["store"]
    services = f"The store is {store['state']}. Spares ready: {status['spares']}."
    return Group(  # trouble comes first, since a large world runs off the screen
        Text(printable(f"{time.strftime('%X')}  {headline(status)} {services}")),
        *(Text(printable(remark), "yellow") for remark in remarks(status)),
        "",
        _table(gateways),
        "",
        _table(sorted(regions, key=lambda row: row["state"] == "running")),
    )


def _samples(world: WorldConfig, interval: float) -> Iterator[dict[str, Any] | UserError]:
    while True:
        try:
            yield fetch_status(world)
        except UserError as error:
            yield error
        time.sleep(interval)


def _screens(world: WorldConfig, interval: float) -> Iterator[RenderableType]:
    recent: list[tuple[float, dict[str, Any]]] = []
    for seen in _samples(world, interval):
        if isinstance(seen, UserError):
            recent.clear()
            yield Text(printable(f"{time.strftime('%X')}  {seen}"), "red")
            continue
        recent.append((now := time.monotonic(), seen))
        while len(recent) > 2 and now - recent[1][0] >= RATE_SECONDS:
            del recent[0]
        then, before = recent[0]
        yield render(seen, before, now - then)


def _table(rows: list[dict[str, Any]]) -> Table:
    return fill_table(Table(box=None, padding=(0, 1, 0, 0)), rows, _cell, ("state", "node"))


def _cell(header: str, value: Any) -> Text:
    if header == "state":
        return Text(value, "green" if value == "running" else "bold red")
    if header == "node":
        return Text(value)
    if header == "load":
        return Text(
            f"{value:.0%}", "red" if value >= 1 else "yellow" if value >= _BUSY_LOAD else ""
        )
    shown = f"{value:.0f}" if value >= 100 else f"{value:g}"
    return Text(shown, "yellow" if value and header in _ALARMING else "")
