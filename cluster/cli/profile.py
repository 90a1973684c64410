"""`worldshard profile`: where the regions' time goes, from two readings of their totals."""

import time
from collections import Counter
from contextlib import closing
from typing import Any

from rich.table import Table

from cluster.cli.terminal import Activity, console, say
from cluster.config import WorldConfig
from cluster.errors import UserError, printable
from cluster.launch.control import send_command

SHOWN_HANDLERS = 25

_EXTRA_SECONDS = 10.0
"""Regions go on timing for this much longer, in case the second reading is late."""

Totals = dict[str, dict[str, Any] | None]
"""By region: what `totals_of` gives, or None for one that did not answer."""


def measure(world: WorldConfig, seconds: float, regions: list[int]) -> dict[str, Any]:
    before = send_command(world, {"command": "profile", "seconds": seconds + _EXTRA_SECONDS})
    if unknown := [region for region in regions if str(region) not in before]:
        raise UserError(f"there is no region {unknown[0]}; this world has {', '.join(before)}")
    with closing(Activity()) as activity:
        activity.show(f"measuring for {seconds:g} s")
        time.sleep(seconds)
    after = send_command(world, {"command": "profile", "seconds": 0})
    return difference({str(r): before[str(r)] for r in regions} or before, after)


def difference(before: Totals, after: Totals) -> dict[str, Any]:
    """Each figure is for one second, summed over the regions."""
    calls, handlers, phases = (Counter[str]() for _ in range(3))
    regions, left_out = [], []
    for region, old in before.items():
        new = after.get(region)
        if not (old and new and old["epoch"] == new["epoch"] and new["ticks"] > old["ticks"]):
            left_out.append(int(region))
            continue
        span = new["time"] - old["time"]
        own = {name: (t - old["phases"].get(name, 0)) / span for name, t in new["phases"].items()}
        phases.update(own)
        for name, (count, seconds) in new["handlers"].items():
            old_count, old_seconds = old["handlers"].get(name, (0, 0))
            if count > old_count:
                calls[name] += (count - old_count) / span
                handlers.update({name: (seconds - old_seconds) / span})
        ticks = (new["ticks"] - old["ticks"]) / span
        regions.append({"id": int(region), "ticks": ticks, "seconds": sum(own.values())})
    if not regions:
        raise UserError("no region ran through that time and answered; see the status and the log")
    return {
        "regions": regions,
        "left_out": left_out,
        "handlers": [
            {"name": name, "calls": calls[name], "seconds": seconds}
            for name, seconds in handlers.most_common()
        ],
        "phases": [{"name": name, "seconds": seconds} for name, seconds in phases.most_common()],
    }


def show_profile(profile: dict[str, Any]) -> None:
    regions, handlers = profile["regions"], profile["handlers"]
    total, ticks = (sum(region[key] for region in regions) for key in ("seconds", "ticks"))
    busiest = max(regions, key=lambda region: region["seconds"])
    in_handlers = sum(handler["seconds"] for handler in handlers)
    say(
        f"A tick takes {1000 * total / ticks:.1f} ms, and the game's handlers take "
        f"{in_handlers / total:.0%} of that. Region {busiest['id']} is the busiest, at "
        f"{busiest['seconds']:.0%} of its time."
    )
    if left_out := ", ".join(map(str, profile["left_out"])):
        say(f"Left out, since they did not answer, stood still or were replaced: {left_out}.")
    first, second = _table("handler", "calls/s", "µs each"), _table("phase", "ms a tick")
    for name, calls, seconds in (handler.values() for handler in handlers[:SHOWN_HANDLERS]):
        figures = f"{calls:,.1f}", f"{1e6 * seconds / calls:,.0f}", f"{seconds / total:.1%}"
        first.add_row(printable(name), *figures)
    for name, seconds in (phase.values() for phase in profile["phases"]):
        second.add_row(name, f"{1000 * seconds / ticks:.2f}", f"{seconds / total:.1%}")
    console().print("", first if handlers else "No handler ran.", "", second, sep="\n")
    if (more := len(handlers) - SHOWN_HANDLERS) > 0:
        say(f"\n--json also has the other {more} handlers.")


def _table(title: str, *figures: str) -> Table:
    table = Table(title, box=None, padding=(0, 2, 0, 0))
    for header in (*figures, "share"):
        table.add_column(header, justify="right")
    return table
