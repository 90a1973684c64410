"""Gateways and clients: what players get, and who is turned away."""

from grafana_foundation_sdk.builders.dashboard import Dashboard

from grafana.panels import Panel, Scope, graph, label_variable, make_dashboard, stacked, stat_panel
from grafana.world import LATENCY_COLOURS, WORLD

GATEWAYS = Scope('instance=~"gateway-$gateway"')

_LATENCY = "command_latency_seconds"
_ABOUT_LATENCY = "From an input's arrival at a gateway to the frame that shows it applied."


def dashboard() -> Dashboard:
    rows = {"Now": _now(), "Traffic": _traffic(), "Channels": _channels(), "Trouble": _trouble()}
    gateway = label_variable("gateway", WORLD.series("clients")).include_all(True).all_value(".*")
    about = "What players get, and who is turned away."
    return make_dashboard("gateways", "gateways and clients", about, rows, gateway)


def _each(name: str) -> dict[str, str]:
    return {"gateway {{gateway}}": GATEWAYS.rate(name, "gateway")}


def _now() -> list[Panel]:
    clients, latency = GATEWAYS.total("clients"), GATEWAYS.quantile(0.99, _LATENCY)
    frames, sent = (
        f"{GATEWAYS.rate(name)} / ({clients} > 0)" for name in ("frames_total", "frame_bytes_total")
    )
    waiting = f"{GATEWAYS.total('connections')} - {clients}"
    busiest = f"max({GATEWAYS.cpu()})"
    return [
        stat_panel("Clients", "Logged in.", "short", clients),
        stat_panel("Other connections", "Logging in, or inspecting.", "short", waiting),
        stat_panel("Inspectors", "Shown the whole world.", "short", GATEWAYS.total("inspectors")),
        stat_panel(
            "Queued logins", "Waiting their turn.", "short", GATEWAYS.total("queued_logins")
        ),
        stat_panel("Command to frame, p99", _ABOUT_LATENCY, "s", latency, LATENCY_COLOURS),
        stat_panel("Frames a client", "The tick rate, when all is well.", "hertz", frames),
        stat_panel("Bytes a client", "In frames, before TLS and TCP.", "Bps", sent),
        stat_panel(
            "Busiest gateway", "Of a core.", "percentunit", busiest, {0.7: "orange", 0.9: "red"}
        ),
    ]


def _traffic() -> list[Panel]:
    clients = {"gateway {{gateway}}": GATEWAYS.total("clients", "gateway")}
    return [
        stacked(graph("Clients", "Logged in.", "short", clients)),
        graph(
            "Command to frame", _ABOUT_LATENCY, "s", GATEWAYS.quantiles(_LATENCY), LATENCY_COLOURS
        ),
        graph("Inputs", "Moves and commands taken.", "ops", _each("inputs_total")),
        graph("Frames", "Sent to clients.", "ops", _each("frames_total")),
        graph("Bytes", "In frames.", "Bps", _each("frame_bytes_total")),
        graph("CPU", "Of one core.", "percentunit", {"{{instance}}": GATEWAYS.cpu()}, {0.9: "red"}),
    ]


def _channels() -> list[Panel]:
    subscriptions = {"gateway {{gateway}}": GATEWAYS.total("subscriptions", "gateway")}
    published = {
        "published": WORLD.rate("published_lines_total"),
        "dropped": WORLD.rate("dropped_lines_total"),
    }
    skipped = {"{{cause}}": GATEWAYS.rate("skipped_lines_total", "cause")}
    return [
        stacked(graph("Subscriptions", "Of connected players.", "short", subscriptions)),
        graph("Lines published", "By all regions, and those past their limit.", "ops", published),
        graph("Lines sent", "Counted for each listener.", "ops", _each("sent_lines_total")),
        graph("Lines skipped", "Too late, or past a gateway's limits.", "ops", skipped),
    ]


def _trouble() -> list[Panel]:
    def by(label: str, name: str) -> dict[str, str]:
        return {"{{" + label + "}}": GATEWAYS.rate(name, label)}

    return [
        graph("Refusals", "For a bad message, a limit or a login.", "ops", _each("refusals_total")),
        graph("Goodbyes", "Connections ended, by code.", "ops", by("code", "goodbyes_total")),
        graph(
            "Turned away before a hello",
            "Sockets closed with no answer, and HTTP requests refused.",
            "ops",
            by("code", "door_refusals_total")
            | {"HTTP {{status}}": GATEWAYS.rate("http_refusals_total", "status")},
        ),
        graph(
            "Resyncs", "Snapshots after a gap in a client's frames.", "ops", _each("resyncs_total")
        ),
        graph(
            "Dropped frames", "Stale, or for a slow client.", "ops", _each("dropped_frames_total")
        ),
        graph(
            "Key refreshes",
            "Reads of the public keys for tokens. While they fail, no rotation is followed.",
            "ops",
            by("result", "key_refreshes_total"),
        ),
        graph(
            "Keys",
            "Public keys for tokens.",
            "short",
            {"gateway {{gateway}}": GATEWAYS.total("token_keys", "gateway")},
        ),
        graph("Memory", "Resident.", "bytes", {"{{instance}}": GATEWAYS.memory()}),
    ]
