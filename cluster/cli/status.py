"""The output of `worldshard status` and `worldshard inspect`."""

import json
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from rich.table import Table
from rich.text import Text

from cluster.cli.terminal import console, say
from cluster.errors import printable
from cluster.operating_system.network import LOOPBACK
from shard.messages.tasks import MAX_COUNTED

_COUNTS = ("entities", "ghosts", "players")
_TEXTS = ("region", "gateway", "service", "state", "node", "bounds", "url", "map", "size")


def show_status(status: dict[str, Any]) -> None:
    say(headline(status))
    if version := status.get("version"):  # an earlier release has none
        say(f"It runs version {version} of its game.")
    regions = [
        {"region": region["id"], **_process(region), "bounds": _bounds(region["bounds"])}
        | {count: region[count] for count in _COUNTS}
        | {"load": f"{region['load']:.0%}"}
        for region in status["regions"]
    ]
    gateways = [
        {"gateway": gateway["id"], **_process(gateway)}
        | {key: gateway[key] for key in ("url", "clients")}
        for gateway in status["gateways"]
    ]
    services = [{"service": name, **_process(writer)} for name, writer in _writers(status).items()]
    services += [{"service": f"worker-{w['id']}", **_process(w)} for w in status.get("workers", ())]
    services.append({"service": "coordinator", **_process(status["coordinator"])})
    services.append(
        {"service": "spares", "state": f"{status['spares']} ready", "node": None, "pid": None}
    )
    for rows in filter(None, (regions, _maps(status), gateways, services)):
        say("")
        table = Table(box=None, pad_edge=False)
        console().print(fill_table(table, rows, lambda _, value: printable(str(value)), _TEXTS))
    for remark in remarks(status):
        say(remark)


def _maps(status: dict[str, Any]) -> list[dict[str, Any]]:
    maps = status.get("maps", ())
    instances = Counter(instance["map"] for instance in status.get("instances", ()))
    return [
        {
            "map": each["name"],
            "size": f"{each['width']:.10g} by {each['height']:.10g}",
            "from x": None if each["instanced"] else f"{each['origin']:.10g}",
            "instances": instances[each["name"]] if each["instanced"] else None,
            "node": None,
        }
        for each in (maps if len(maps) > 1 else ())
    ]


def _writers(status: dict[str, Any]) -> dict[str, dict[str, Any]]:
    several = {f"store-{writer['id']}": writer for writer in status.get("writers", ())}
    return several if len(several) > 1 else {"store": status["store"]}


def headline(status: dict[str, Any]) -> str:
    return f"World {status['world']!r} is {'up' if status['started'] else 'starting'}."


def remarks(status: dict[str, Any]) -> Iterator[str]:
    for kind in ("region", "gateway", "worker"):
        for member in status.get(f"{kind}s", ()):
            if member["state"] == "down":
                yield f"{kind}-{member['id']} is down: {member['last_failure']}"
    for region in status["regions"]:
        if trouble := region.get("trouble"):
            yield f"Region {region['id']} is overloaded: {trouble}."
    for worker in status.get("workers", ()):
        if worker["trouble"]:
            yield f"Worker {worker['id']} is behind: {worker['trouble']}."
    for name, count in status.get("task_backlog", {}).items():
        if count:
            more = " or more" if count >= MAX_COUNTED else ""
            yield f"Tasks of {name} that are waiting or running: {count:,}{more}."
    writers = _writers(status)
    for name, writer in writers.items():
        subject = "The store" if len(writers) == 1 else name
        if writer["state"] == "down":
            yield f"{subject} is down: {writer['last_failure']}"
            if writer["trouble"]:
                yield f"Its replacement cannot start: {writer['trouble']}"
        elif (trouble := writer["trouble"]) and writer.get("paused_commits", 1):
            listed = ", ".join(map(str, writer.get("regions", ())))
            paused = (
                "The world is" if len(writers) == 1 else f"The regions of {name} ({listed}) are"
            )
            yield f"{paused} paused until the store can go on: {trouble}"
        else:
            if (ticks := writer.get("commit_ticks", 0)) > 1:
                yield f"{subject} is slow: a commit takes {ticks:.1f} ticks, so regions skip ticks."
            if trouble:
                yield f"Logins through {name} are waiting: {trouble}"
    # A world that an earlier release runs has neither key.
    for node, address in status.get("draining", {}).items():
        yield f"Ray is draining node {address or '?'} ({node[:8]}), so the world is leaving it."
    if (failure := status.get("spare_failure")) and failure != status["shortage"]:
        yield f"It is short of spares: {failure}."
    if deploy := status.get("deploying"):
        yield f"Version {deploy['version']} is being deployed: {deploy['state']}."
    if status["changing"]:
        yield f"It is changing; {status['changing']}."
    if status["shortage"]:
        yield f"It is waiting for room: {status['shortage']}."
    if status["crowded_region"] is not None:
        yield f"Region {status['crowded_region']} has a crowd that more borders do not relieve."
    members = [*writers.values(), *status["regions"]]
    for what in ("messages", "events"):
        if dropped := sum(member.get(f"dropped_{what}", 0) for member in members):
            yield f"Undeliverable {what} dropped: {dropped:,}. The log says which, and why."
    for reason in status["refused_nodes"]:
        yield f"Not in use: {reason}."
    for culprit in status["set_aside"]:
        yield f"Set aside for crashing its region: {culprit}"


def show_entity(facts: dict[str, Any], indent: str = "") -> None:
    width = max(map(len, facts), default=0)
    for name, value in facts.items():
        if isinstance(value, dict) and not indent:
            say(name)
            show_entity(value, "  ")
        else:
            say(f"{indent}{name:{width}}  {json.dumps(value, ensure_ascii=False)}")


def fill_table(
    table: Table,
    rows: list[dict[str, Any]],
    cell: Callable[[str, Any], str | Text],
    left_aligned: tuple[str, ...],
) -> Table:
    """Add a column for each of the rows' keys, but none for `node` if the world is local."""
    local = all(row["node"] in (None, LOOPBACK) for row in rows)
    keys = [key for key in (rows[0] if rows else ()) if not (local and key == "node")]
    for key in keys:
        table.add_column(key, justify="left" if key in left_aligned else "right", overflow="fold")
    for row in rows:
        table.add_row(*("-" if row[key] is None else cell(key, row[key]) for key in keys))
    return table


def _process(member: dict[str, Any]) -> dict[str, Any]:
    return {key: member[key] for key in ("state", "node", "pid")}


def _bounds(corners: list[float] | None) -> str | None:
    return "{},{} to {},{}".format(*map(round, corners)) if corners else None
