"""One region: where its tick goes."""

from grafana_foundation_sdk.builders.dashboard import Dashboard

from grafana.panels import Panel, Scope, graph, label_variable, make_dashboard, stacked, stat_panel
from grafana.world import LOAD_COLOURS, PERIOD, RED_IF_ANY, WORLD

REGION = Scope('instance="region-$region"')


def dashboard() -> Dashboard:
    rows = {"Now": _now(), "Tick": _tick(), "Game": _game(), "Border": _border()}
    region = label_variable("region", WORLD.series("entities"))
    return make_dashboard("region", "region", "Where one region's tick goes.", rows, region)


def _now() -> list[Panel]:
    restarts = Scope('member="region-$region"').increase("member_restarts_total")
    load, aside = REGION.total("region_load_ratio"), REGION.total("set_aside_entities")
    return [
        stat_panel(
            "Load", "The CPU time of a tick over its length.", "percentunit", load, LOAD_COLOURS
        ),
        stat_panel("Tick rate", "Ticks run in a second.", "hertz", REGION.rate("ticks_total")),
        stat_panel("Entities", "Owned by this region.", "short", REGION.total("entities")),
        stat_panel("Players", "Connected.", "short", REGION.total("players")),
        stat_panel(
            "Restarts", "In the last 10 minutes.", "none", restarts, {1: "orange", 3: "red"}
        ),
        stat_panel("Set aside", "Entities that it owns and cannot run.", "none", aside, RED_IF_ANY),
    ]


def _tick() -> list[Panel]:
    steps = REGION.rate("tick_step_seconds_total", "step")
    return [
        graph(
            "Tick work",
            "Without its waits for the store and for neighbours.",
            "s",
            REGION.quantiles("tick_duration_seconds") | {"a tick's length": PERIOD},
        ),
        stacked(
            graph(
                "Work by step",
                "The mean for a tick. Game is handlers and movement, border is batches out, "
                "ghosts is batches in, views is the area of interest, frames is encoding.",
                "s",
                {"{{step}}": f"{steps} / scalar({REGION.rate('ticks_total')})"},
            )
        ),
        graph(
            "Lateness",
            "Ticks skipped or over budget, waits for a neighbour that timed out, searches put off.",
            "ops",
            {
                "skipped ticks": REGION.rate("skipped_ticks_total"),
                "ticks over budget": REGION.rate("over_budget_ticks_total"),
                "missed deadlines": REGION.rate("missed_deadlines_total"),
                "delayed searches": REGION.rate("delayed_searches_total"),
            },
        ),
        graph(
            "Commit time",
            "From sending a commit to the store's answer.",
            "s",
            REGION.quantiles("commit_duration_seconds"),
        ),
        graph("CPU", "Of one core.", "percentunit", {"CPU": REGION.cpu()}, {0.9: "red"}),
        graph("Memory", "Resident.", "bytes", {"memory": REGION.memory()}),
    ]


def _game() -> list[Panel]:
    def by_class(name: str) -> dict[str, str]:
        return {"{{class}}": REGION.rate(f"handler_{name}_total", "class")}

    return [
        stacked(graph("Handler time", "Of the wall clock.", "percentunit", by_class("seconds"))),
        graph("Handler calls", "Commands, messages, timers and hooks.", "ops", by_class("calls")),
        graph(
            "Overload",
            "While ticks take longer than they may: the share of the main cause.",
            "percentunit",
            {"{{cause}}": f"{REGION.total('overload_ratio', 'cause')} or on () vector(0)"},
        ),
        graph("Handler interruptions", "Past the time limit.", "ops", by_class("interruptions")),
        graph(
            "Views filling in",
            "Players whose snapshot did not fit into its tick.",
            "short",
            {"views": REGION.total("filling_views")},
        ),
        graph("Handler errors", "Each was rolled back and logged.", "ops", by_class("errors")),
        graph(
            "Population",
            "Ghosts are other regions' entities. Mirrored watchers see in from other regions.",
            "short",
            {
                name.replace("_", " "): REGION.total(name)
                for name in ("entities", "players", "ghosts", "mirrored_watchers")
            },
        ),
        graph(
            "Instances",
            "Those that are open, by map, and how many are opened each second.",
            "short",
            {
                "{{map}}": f"{REGION.total('instances', 'map')} or on () vector(0)",
                "opened": REGION.rate("instances_opened_total"),
            },
        ),
        graph(
            "Steering",
            "Steps of players who steer, and walks that stopped because a step was late.",
            "ops",
            {
                "steps": REGION.rate("steering_steps_total"),
                "stalls": REGION.rate("steering_stalls_total"),
            },
        ),
        graph(
            "Rewinds",
            "Queries that commands rewind, and those whose client was further back than the limit.",
            "ops",
            {"all": REGION.rate("rewinds_total"), "limited": REGION.rate("limited_rewinds_total")},
        ),
        graph(
            "Walls",
            "Calls of set_walls, and blocks of cells whose edits came after they were due.",
            "ops",
            {"edits": REGION.rate("wall_edits_total"), "late": REGION.rate("late_walls_total")},
        ),
        graph(
            "Visible pairs",
            "A watcher and an entity in its view. They grow as the square of a crowd.",
            "short",
            {"pairs": REGION.total("visible_pairs")},
        ),
        graph(
            "Enters and leaves",
            "A pile-up is a tick whose views were cut short by view.max_pairs.",
            "ops",
            {
                "enters": REGION.rate("enters_total"),
                "passes through traps": REGION.rate("trap_passes_total"),
                "leaves": REGION.rate("leaves_total"),
                "pile-ups": REGION.rate("pile_ups_total"),
            },
        ),
        graph(
            "Changes of large values",
            "One that is sent whole costs each client that sees it all of its bytes.",
            "ops",
            {
                "as edits": REGION.rate("values_edited_total"),
                "whole": REGION.rate("values_sent_whole_total"),
            },
        ),
        graph(
            "Rows of tables",
            "In memory. A service's mail waits until all its rows have loaded.",
            "short",
            {
                "rows": REGION.total("table_rows"),
                "services loading": REGION.total("loading_services"),
            },
        ),
        graph(
            "Writes to tables",
            "Rows that were stored or deleted.",
            "ops",
            {"rows": REGION.rate("table_writes_total")},
        ),
    ]


def _border() -> list[Panel]:
    return [
        graph(
            "Border wait",
            "For the neighbours' batches. It gives up after three quarters of a tick.",
            "s",
            REGION.quantiles("border_wait_seconds") | {"deadline": f"0.75 * {PERIOD}"},
        ),
        graph(
            "Handoffs",
            "Entities that came and went.",
            "ops",
            {way: REGION.rate(f"handoffs_{way}_total") for way in ("in", "out")},
        ),
        graph(
            "Handoff latency",
            "Game time from the old owner's last tick to this one's first. One tick is seamless.",
            "s",
            {
                "mean": f"{REGION.rate('handoff_latency_seconds_sum')} / "
                f"{REGION.rate('handoff_latency_seconds_count')}",
                "a tick's length": PERIOD,
            },
        ),
        graph(
            "Link traffic",
            "With neighbours, gateways and the store.",
            "Bps",
            {way: REGION.rate(f"link_{way}_bytes_total") for way in ("sent", "received")},
        ),
        graph(
            "Clock skew",
            "How far its clock was lately from the store's.",
            "s",
            {"skew": REGION.total("clock_skew_seconds"), "half a tick": f"{PERIOD} / 2"},
        ),
    ]
