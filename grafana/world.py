"""The overview: whether anything is wrong, and where."""

from grafana_foundation_sdk.builders.dashboard import Dashboard

from grafana.panels import (
    Panel,
    Scope,
    graph,
    link,
    make_dashboard,
    stacked,
    stat_panel,
    table_panel,
)

WORLD = Scope()
PERIOD = f"max({WORLD.series('tick_period_seconds')})"
LOAD_COLOURS = {0.6: "orange", 1.0: "red"}
LATENCY_COLOURS = {0.15: "orange", 0.3: "red"}
RED_IF_ANY = {1.0: "red"}

_FIRING = 'ALERTS{alertstate="firing", alertname=~"Worldshard.*", world="$world"}'
_TO_REGION = link(
    "This region",
    "/d/worldshard-region?${datasource:queryparam}&${world:queryparam}"
    "&var-region=${__field.labels.region}&${__url_time_range}",
)


def dashboard() -> Dashboard:
    rows = {"Now": _now(), "Ticks": _ticks(), "Map": _map(), "Store and processes": _processes()}
    rows["Tasks and the API"] = _outside()
    return make_dashboard(
        "world", "world", "Whether anything is wrong with a world, and where.", rows
    )


def _by_region(title: str, about: str, unit: str, query: str, steps: dict[float, str]) -> Panel:
    return graph(title, about, unit, {"region {{region}}": query}, steps).data_links([_TO_REGION])


def _now() -> list[Panel]:
    up = WORLD.series("member_up")
    return [
        stat_panel("Alerts", "Firing now.", "none", f"count({_FIRING}) or vector(0)", RED_IF_ANY),
        stat_panel("Members down", "Of any role.", "none", f"sum(1 - {up})", RED_IF_ANY),
        stat_panel(
            "Busiest region",
            "The share of a tick that it works. Over 60%, add shards.",
            "percentunit",
            f"max({WORLD.series('region_load_ratio')})",
            LOAD_COLOURS,
        ),
        stat_panel(
            "Command to frame, p99",
            "From an input's arrival at a gateway to the frame that shows it applied.",
            "s",
            WORLD.quantile(0.99, "command_latency_seconds"),
            LATENCY_COLOURS,
        ),
        stat_panel("Clients", "Logged in.", "short", WORLD.total("clients")),
        stat_panel("Entities", "In all regions, without ghosts.", "short", WORLD.total("entities")),
        graph(
            "Alerts by name",
            "Each has an entry in the runbook.",
            "none",
            {
                "{{alertname}}": f"count by (alertname) ({_FIRING}) "
                'or on () label_replace(vector(0), "alertname", "none", "", "")'
            },
        ),
        graph(
            "Down",
            "1 while a member is not ready, or not heard from.",
            "none",
            {"{{member}}": f"1 - {WORLD.total('member_up', 'member')}"},
        ),
        graph(
            "Handler errors",
            "Game code that raised and was rolled back. The log has each traceback.",
            "ops",
            {"{{class}}": WORLD.rate("handler_errors_total", "class")},
        ),
    ]


def _ticks() -> list[Panel]:
    return [
        _by_region(
            "Load",
            "The CPU time of a tick over its length.",
            "percentunit",
            WORLD.total("region_load_ratio", "region"),
            LOAD_COLOURS,
        ),
        _by_region(
            "Tick work, p99",
            "As a share of a tick's length, without its waits.",
            "percentunit",
            f"{WORLD.quantile(0.99, 'tick_duration_seconds', 'region')} / scalar({PERIOD})",
            {1.0: "red"},
        ),
        _by_region(
            "Skipped ticks",
            "A region that is late skips ticks, and its players get fewer frames.",
            "percentunit",
            f"{WORLD.rate('skipped_ticks_total', 'region')} * scalar({PERIOD})",
            {0.05: "red"},
        ),
        _by_region(
            "Missed border deadlines",
            "Counted by the region that waited. The late one is its neighbour.",
            "ops",
            WORLD.rate("missed_deadlines_total", "region"),
            {0.1: "red"},
        ),
        _by_region(
            "Commit time, p99",
            "No frame leaves before its tick is stored. If all rise together, it is the store.",
            "s",
            WORLD.quantile(0.99, "commit_duration_seconds", "region"),
            {},
        ),
        _by_region(
            "Clock skew",
            "From the store's clock, as a share of a tick.",
            "percentunit",
            f"{WORLD.total('clock_skew_seconds', 'region')} / scalar({PERIOD})",
            {0.5: "red"},
        ),
    ]


def _map() -> list[Panel]:
    edges = {e: WORLD.total(f"region_{e}_units", "region") for e in ("x0", "y0", "x1", "y1")}
    entities = {"region {{region}}": WORLD.total("entities", "region")}
    return [
        table_panel("Regions", "Their bounds on the map.", "region", edges),
        stacked(graph("Entities", "By their owner.", "short", entities)),
        _by_region("Players", "Connected.", "short", WORLD.total("players", "region"), {}),
        graph(
            "Imbalance",
            "The busiest region's load over the mean. Crowded is 1 while borders cannot help.",
            "none",
            {"imbalance": WORLD.total("imbalance_ratio"), "crowded": WORLD.total("crowded")},
            {1.5: "orange"},
        ),
        graph(
            "Game version",
            "The version that runs is at 1. A new line is a deploy.",
            "none",
            {"{{version}}": WORLD.total("code_info", "version")},
        ),
        graph(
            "Shards",
            "With no spare, the next failure waits for a process to warm up.",
            "none",
            {
                "running": WORLD.total("shards"),
                "wanted": WORLD.total("wanted_shards"),
                "spares": WORLD.total("spares"),
            },
        ),
        graph(
            "Handoffs",
            "Entities that change region. They surge while borders move.",
            "ops",
            {"handoffs": WORLD.rate("handoffs_in_total")},
        ),
    ]


def _processes() -> list[Panel]:
    recovered = (
        f"sum(increase({WORLD.series(f'recovery_duration_seconds_{part}')}[10m]))"
        for part in ("sum", "count")
    )
    return [
        graph(
            "Store transaction",
            "One batch of all that was waiting.",
            "s",
            WORLD.quantiles("store_batch_duration_seconds"),
        ),
        graph(
            "Store requests",
            "Commits and logins. A writer's regions are paused while it is stalled.",
            "short",
            {
                "a second": WORLD.rate("store_requests_total"),
                "stalled": WORLD.total("store_stalled"),
            },
        ),
        graph(
            "Dropped mail",
            "It reached neither its target nor its sender. The log says which, and why.",
            "ops",
            {
                "messages, in the store": WORLD.rate("store_dropped_messages_total"),
                "messages, in regions": WORLD.rate("dropped_messages_total"),
                "group events, in the store": WORLD.rate("store_dropped_events_total"),
                "group events, in regions": WORLD.rate("dropped_events_total"),
            },
        ),
        graph("Store size", "On disk.", "bytes", {"size": WORLD.total("store_size_bytes")}),
        graph(
            "Restarts",
            "In the last 10 minutes. `worldshard status --json` gives the last cause.",
            "none",
            {"{{member}}": WORLD.increase("member_restarts_total", "member")},
            {3: "red"},
        ),
        graph(
            "Recovery time",
            "From a member's last report to its replacement's first, over the last 10 minutes.",
            "s",
            {"mean": " / ".join(recovered)},
        ),
        graph(
            "Link traffic",
            "Sent to other processes of the world.",
            "Bps",
            {"{{member}}": WORLD.rate("link_sent_bytes_total", "member")},
        ),
        graph(
            "Dropped link batches",
            "For a peer that is slow or gone.",
            "ops",
            {"{{member}}": WORLD.rate("link_dropped_batches_total", "member")},
        ),
        graph("CPU", "Of one core.", "percentunit", {"{{instance}}": WORLD.cpu()}, {0.9: "red"}),
        graph("Memory", "Resident.", "bytes", {"{{instance}}": WORLD.memory()}),
    ]


def _outside() -> list[Panel]:
    def or_zero(query: str) -> str:
        """A world without tasks or the API has none of these series."""
        return f"{query} or on () vector(0)"

    return [
        graph(
            "Task tries",
            "One that raises or times out is tried again, until its task is given up.",
            "ops",
            {
                "{{task}} {{outcome}}": or_zero(WORLD.rate("task_tries_total", "task, outcome")),
                "{{task}} given up": or_zero(WORLD.rate("tasks_given_up_total", "task")),
            },
        ),
        graph(
            "Task backlog",
            "Tasks that are running, or are waiting for their turn or for a retry.",
            "short",
            {"{{task}}": or_zero(f"max by (task) ({WORLD.series('task_backlog')})")},
        ),
        graph(
            "Task delay",
            "How long a due task has waited for its turn. More concurrency shortens it.",
            "s",
            {"{{task}}": or_zero(f"max by (task) ({WORLD.series('task_delay_seconds')})")},
            {60: "red"},
        ),
        graph(
            "API requests",
            "By operation and HTTP status.",
            "ops",
            {
                "{{operation}} {{status}}": or_zero(
                    WORLD.rate("api_requests_total", "operation, status")
                )
            },
        ),
    ]
